import pytest

from tests.local_server import running
from tokenglass.library.source import resolve
from tokenglass.model.loading import ModelChoice


@pytest.fixture
def choice(int8_folder):
    return ModelChoice(resolve(str(int8_folder)))


@pytest.fixture
def server(choice, int8_model):
    with running(choice, int8_model) as server:
        yield server
