import pytest

from tests.virtual import client, virtual  # noqa: F401


@pytest.fixture(autouse=True)
def surroundings(virtual, monkeypatch, tmp_path):  # noqa: F811
    """No command may reach a broker or a folder that the tests do not own."""
    monkeypatch.setenv("LOGD_URL", virtual.url)
    monkeypatch.delenv("LOGD_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
