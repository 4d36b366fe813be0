"""What root starts with, and what it never takes from the caller."""

import os
import pwd
import subprocess
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from gemma3n_setup.common import paths, users
from gemma3n_setup.provision.bootstrap import elevate, launch
from gemma3n_setup.provision.fleet.access import Access
from gemma3n_setup.provision.installers import as_the_user

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def users_home(tmp_path, monkeypatch):
    """We are root, with the HOME of another user, as `sudo -E` leaves it."""
    if os.geteuid() == 0:
        os.chown(tmp_path, NOBODY.pw_uid, NOBODY.pw_gid)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_root_runs_nothing_from_a_users_cache(users_home):
    assert paths.cache() == Path("/var/cache/gemma3n-setup")


def test_the_launcher_reads_no_settings_from_the_callers_home(users_home, monkeypatch):
    homes = []
    monkeypatch.setattr(launch, "ensure_environment", lambda *_, **__: homes.append(Path.home()))
    monkeypatch.setattr(launch, "replace_process", lambda *_: None)
    monkeypatch.setattr(launch, "sys", MagicMock(version_info=(3, 11)))
    launch.main("gemma3n-setup")
    assert homes == [Path(pwd.getpwuid(0).pw_dir)]


def test_roots_python_is_isolated_and_gets_no_secret_as_an_argument(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(subprocess, "Popen", started := MagicMock())
    elevate.undo_as_root({"https_proxy": "http://me:hunter2@proxy"})
    (command,) = started.call_args.args
    assert (command[:2], "hunter2" in str(command)) == ([paths.SYSTEM_PYTHON, "-I"], False)


def test_a_model_is_fetched_by_its_user_and_not_by_root(monkeypatch):
    run = MagicMock(return_value=as_the_user.process.Finished(0, '["/model.gguf"]', ""))
    monkeypatch.setattr(as_the_user.process, "run", run)
    monkeypatch.setattr(users, "in_fresh_login", lambda user, *_: ["su", user.pw_name])
    as_the_user.run_as(NOBODY, "get the model", "obtain-model", "E2B", "")
    assert run.call_args.args[0] == ["su", "nobody"]


def test_a_fleets_password_is_on_no_disk_and_no_command_line(tmp_path):
    access = Access([], {"--become-password-file={}": "hunter2"})
    with access.arguments_in(tmp_path) as (argument,):
        pipe = Path(argument.partition("=")[2])
        assert (pipe.is_fifo(), pipe.stat().st_mode & 0o077, pipe.read_text()) == (
            True,
            0,
            "hunter2",
        )
