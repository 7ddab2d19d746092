import pytest

from support.gateway import Gateway
from support.network import own_site


@pytest.fixture
def gateway(tmp_path):
    with own_site() as site:
        yield Gateway(site, tmp_path)
