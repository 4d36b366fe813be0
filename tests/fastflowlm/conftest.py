import os

import pytest

from tests.fastflowlm import release
from tests.models.conftest import serving  # noqa: F401 (a fixture)


@pytest.fixture
def base(home, tmp_path, monkeypatch):
    """Put a stand-in flm, which has no NPU, on the PATH. Return the folder that has its models."""
    monkeypatch.setenv("PATH", f"{release.lay_out(tmp_path / 'flm')}:{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    release.put_model(home / ".config/flm")
    return home / ".config/flm"
