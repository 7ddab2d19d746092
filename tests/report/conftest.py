import pytest

from nad_training.cli import main
from support.browser import chromium


@pytest.fixture(scope="session")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    assert main(["lab", "--scenario", "demo", "--out", str(folder)]) == 0
    return folder / "demo.pcap"
