import pytest

from tests.mock_hub import MockHub
from tests.tiny_model import write_tiny_llama


@pytest.fixture
def published(tmp_path, checkpoint):
    """A small checkpoint, which a test may change."""
    return write_tiny_llama(tmp_path / "published", checkpoint)


@pytest.fixture
def hub(published):
    with MockHub(published) as hub:
        yield hub
