import pytest

from tokenglass.documents.reading import read_document


@pytest.fixture
def read(tmp_path):
    def read(name, data, encoding=None):
        (tmp_path / name).write_bytes(data)
        return read_document(tmp_path / name, encoding)

    return read
