import pytest

from promus_core.config import Config
from promus_core.memory import Memory


@pytest.fixture
def config():
    config = Config()
    config.folder.claim()
    return config


@pytest.fixture
def memory(config):
    with Memory(config) as memory:
        yield memory


@pytest.fixture
def put(config):
    """Write a file under the memory folder as a person's editor would."""

    def put(path, content):
        file = config.folder.memory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return put
