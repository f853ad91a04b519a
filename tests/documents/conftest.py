import pytest

from support.site import Site


@pytest.fixture
def site():
    with Site() as made:
        yield made
