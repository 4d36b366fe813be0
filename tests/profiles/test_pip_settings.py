import subprocess
import sys

import pytest

from gemma3n_setup.profiles.pip_settings import pip_setting

SHARED, OLD, OWN, CHOSEN = "shared/pip/pip.conf", ".pip/pip.conf", ".config/pip/pip.conf", "chosen"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "shared"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / CHOSEN))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)

    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    return write


@pytest.mark.parametrize("files", [[SHARED], [SHARED, OLD], [OLD, OWN], [SHARED, OWN, CHOSEN]])
def test_the_file_that_wins_is_the_one_that_pip_takes(write, files):
    for name in files:
        write(name, f"[global]\nclient_cert = /100%/{name}\n".encode())
    asking = [sys.executable, "-I", "-m", "pip", "config", "list"]
    pips = subprocess.check_output(asking, text=True, timeout=60)
    assert pip_setting("client-cert") == f"/100%/{files[-1]}"
    assert f"global.client-cert='/100%/{files[-1]}'" in pips


@pytest.mark.parametrize("content", [b"no section", b"\xff\xfe", b"[install]\nclient-cert = x"])
def test_a_damaged_or_silent_file_is_passed_over(write, content):
    write(OLD, b"[global]\nclient-cert = old")
    write(OWN, content)
    assert pip_setting("client-cert") == "old"


def test_the_null_device_turns_every_file_off(write, monkeypatch):
    write(SHARED, b"[global]\nclient-cert = shared")
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    assert pip_setting("client-cert") == ""
