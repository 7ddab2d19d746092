import pytest

from support.network import own_site


@pytest.fixture
def site():
    with own_site() as site:
        yield site
