import pytest

from support.embedding_model import model_folder


@pytest.fixture
def meaning(on_world):
    """The switch on, with the real embedding model."""
    on_world.ok("config", "set", "embedding_model", model_folder())
    return on_world
