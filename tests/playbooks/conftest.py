import pytest

from tests.playbooks.private_apt import apt_in


@pytest.fixture
def apt(tmp_path, monkeypatch):
    return apt_in(tmp_path, monkeypatch)
