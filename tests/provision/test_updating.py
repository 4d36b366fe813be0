"""Root's copies of the tool, under a temporary /opt. Each is a made-up tool in a real environment."""

import json
import os
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import pytest

from gemma3n_setup.common import paths
from gemma3n_setup.module_utils.journal import Journal
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.profiles.runtime_builds import conda_forge_build
from gemma3n_setup.provision.bootstrap import copies, root_copy, tool_archive, updating
from gemma3n_setup.provision.installers import update
from gemma3n_setup.provision.planner.planner import make_plan
from tests.machines import printed, ready

PLACES = ("INSTALLED", "INSTALLED_PYTHON", "TOOL_DIGEST", "COPIES", "PACKAGED", "UPDATE_UNFINISHED", "RUNTIMES", "LOCK", "SERVICE_UNIT")  # fmt: skip
FAILS_ITS_TRIAL = "raise SystemExit('error: its smoke inference failed')"
DIES_IN_ITS_TRIAL = "import os; os.kill(os.getpid(), 9)"


def bare_environment(folder, requirements, environ, compile_now, tool, _spare_wheels=None):
    """Make a real environment without pip, which imports from `tool`."""
    if requirements.read_text() == "unreachable":
        raise updating.Failure("Could not install the tool's Python libraries")
    if not (folder / copies.STAMP).exists():
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", folder], check=True, timeout=60
        )
        (folder / copies.STAMP).touch()
    (site,) = folder.glob("lib/*/site-packages")
    (site / "tool.pth").unlink(missing_ok=True)
    (site / "tool.pth").write_text(f"{tool}\n")


@pytest.fixture
def opt(tmp_path, monkeypatch):
    for name in PLACES:
        monkeypatch.setattr(paths, name, tmp_path / getattr(paths, name).relative_to("/"))
    monkeypatch.setattr(root_copy, "TOOL", paths.TOOL_DIGEST.parent)
    monkeypatch.setattr(updating, "COMMAND", tmp_path / "usr/local/bin/gemma3n-setup")
    monkeypatch.setattr(updating, "PACKAGES_COMMAND", tmp_path / "usr/bin/gemma3n-setup")
    monkeypatch.setattr(updating, "Journal", lambda: Journal(tmp_path / "state"))
    monkeypatch.setattr(copies, "ensure_environment", bare_environment)
    monkeypatch.setattr(root_copy, "replace_process", lambda *given: started.append(given))
    monkeypatch.setattr(os, "dup2", lambda *_: None)  # it would replace pytest's input
    started = []

    def install(version, main="", lock="", is_forced=False):
        request = {"network": {"https_proxy": "me:hunter2"}, "profile": {}, "user": "ada"}
        with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
            archive.writestr("gemma3n_setup/__init__.py", f"__version__ = {version!r}")
            archive.writestr("gemma3n_setup/__main__.py", main)
            archive.writestr(copies.REQUIREMENTS, lock)
            archive.writestr(root_copy.REQUEST, json.dumps(request | {"force_update": is_forced}))
        root_copy.main(str(tmp_path / "sent.zip"))

    umask = os.umask(0)
    yield SimpleNamespace(install=install, started=started)
    os.umask(umask)


def test_an_update_switches_once_proven_and_the_old_copy_goes_only_when_it_is_finished(opt):
    opt.install("0.1.1")
    first = copies.current()
    assert not paths.UPDATE_UNFINISHED.exists()
    opt.install("0.1.2")
    assert (copies.current_version(), first.exists(), paths.UPDATE_UNFINISHED.exists()) == (
        "0.1.2",
        True,
        True,
    )
    assert (first / "env/pyvenv.cfg").samefile(copies.current() / "env/pyvenv.cfg")
    for name in ("llama.cpp-1-old", conda_forge_build().folder_name):
        (paths.RUNTIMES / name).mkdir(parents=True)
    update.finish(Profile())
    assert ([*paths.COPIES.iterdir()], copies.current_version()) == ([copies.current()], "0.1.2")
    assert [one.name for one in paths.RUNTIMES.iterdir()] == [conda_forge_build().folder_name]


def test_a_copy_that_someone_is_running_stays_until_the_next_update(opt):
    opt.install("0.1.1")
    first = copies.current()
    waiting = [paths.INSTALLED_PYTHON, "-uc", "print(); input(); import gemma3n_setup"]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chat:
        chat.stdout.readline()
        opt.install("0.1.2")
        update.finish(Profile())
        chat.communicate(b"\n", timeout=30)
    assert (chat.returncode, first.exists()) == (0, True)
    opt.install("0.1.3")
    update.finish(Profile())
    assert [*paths.COPIES.iterdir()] == [copies.current()]


@pytest.mark.parametrize(
    "broken", [{"main": FAILS_ITS_TRIAL}, {"main": DIES_IN_ITS_TRIAL}, {"lock": "unreachable"}]
)
def test_an_update_that_fails_leaves_the_old_copy_in_use(opt, broken):
    opt.install("0.1.1")
    digest = paths.TOOL_DIGEST.read_text()
    with pytest.raises(SystemExit):
        opt.install("0.1.2", **broken)
    assert (copies.current_version(), paths.TOOL_DIGEST.read_text()) == ("0.1.1", digest)
    assert not paths.UPDATE_UNFINISHED.exists()


def test_a_service_that_does_not_start_gets_the_old_copy_back(opt, monkeypatch, capsys):
    opt.install("0.1.1")
    restarted_with = []

    def restart(even_if_stopped=False):
        restarted_with.append(copies.current_version())
        return "" if even_if_stopped else "no such flag"

    monkeypatch.setattr(updating, "restart_service", restart)
    with pytest.raises(SystemExit):
        opt.install("0.1.2")
    assert (restarted_with, [*paths.COPIES.iterdir()]) == (["0.1.2", "0.1.1"], [copies.current()])
    assert "keeps gemma3n-setup 0.1.1" in capsys.readouterr().err


def test_a_newer_copy_is_replaced_only_on_request(opt, capsys):
    opt.install("99.0.0")
    with pytest.raises(SystemExit):
        opt.install("0.1.2")
    assert (copies.current_version(), "has gemma3n-setup 99.0.0" in capsys.readouterr().err) == (
        "99.0.0",
        True,
    )
    opt.install("0.1.2", main=FAILS_ITS_TRIAL, is_forced=True)
    assert copies.current_version() == "0.1.2"


def test_the_first_releases_copy_is_taken_over_where_it_lies(opt):
    opt.install("0.1.0")
    first = copies.current()
    for name in ("env", "tool"):
        subprocess.run(["rm", "-r", paths.INSTALLED / name], check=True, timeout=60)
        (first / name).rename(paths.INSTALLED / name)
    tool = paths.INSTALLED / "tool"
    bare_environment(paths.INSTALLED / "env", tool / copies.REQUIREMENTS, {}, False, tool)
    assert (copies.current(), copies.current_version()) == (paths.INSTALLED, "0.1.0")
    opt.install("0.1.2")
    assert (tool / "gemma3n_setup").exists()  # the old service may still be reading it
    update.finish(Profile())
    left = [
        path
        for name in ("env", "tool")
        for path in (paths.INSTALLED / name).rglob("*")
        if not path.is_dir()
    ]
    assert (left, copies.current_version()) == (
        [paths.INSTALLED_PYTHON, paths.TOOL_DIGEST],
        "0.1.2",
    )


def test_the_packages_copy_is_used_and_no_other_is_made(opt):
    opt.install("0.1.1")
    paths.PACKAGED.parent.mkdir(parents=True)
    copies.current().rename(paths.PACKAGED)
    updating.PACKAGES_COMMAND.parent.mkdir()
    updating.PACKAGES_COMMAND.touch()
    opt.install("0.1.1")
    assert (copies.current(), [*paths.COPIES.iterdir()]) == (paths.PACKAGED, [])
    assert not updating.COMMAND.exists()


def test_the_command_is_put_on_the_path_unless_someone_elses_is_there(opt):
    opt.install("0.1.1")
    assert os.access(updating.COMMAND, os.X_OK)
    updating.COMMAND.write_text("from pip")
    opt.install("0.1.1")
    assert updating.COMMAND.read_text() == "from pip"


def test_only_root_can_change_the_installed_tool(opt):
    opt.install("0.1.1")
    files = (path for path in paths.INSTALLED.rglob("*") if not path.is_symlink())
    assert [path for path in files if path.stat().st_mode & 0o022] == []


def test_the_request_with_its_passwords_is_not_unpacked(opt, tmp_path):
    opt.install("0.1.1")
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []


def test_root_goes_on_without_the_callers_environment(opt, monkeypatch):
    monkeypatch.setenv("ANSIBLE_CALLBACK_PLUGINS", "/home/ada/plugins")
    opt.install("0.1.1")
    ((command, environment),) = opt.started
    assert "ANSIBLE_CALLBACK_PLUGINS" not in environment
    assert command[:2] == [str(paths.INSTALLED_PYTHON), "-I"]


def with_copy(version, digest):
    machine = ready().file("tool-digest", "/digest", digest)
    return machine.command("tool-starts", printed(version))


def test_the_plan_shows_an_update_and_never_a_downgrade():
    assert with_copy("0.2.0", tool_archive.own_digest()).plan().steps == []
    assert [step.id for step in with_copy("0.1.0", "another").plan().steps] == ["update"]
    newer = with_copy("99.0.0", "another").plan()
    assert (newer.steps, "is the older" in newer.notes[0]) == ([], True)
    unfinished = with_copy("0.2.0", tool_archive.own_digest()).listing("update-unfinished", "/mark")
    assert [step.id for step in unfinished.plan().steps] == ["update"]


def test_a_limited_plan_shows_the_update_that_its_work_brings():
    machine = with_copy("0.1.0", "another")
    assert make_plan([machine.diagnosis()], only=["access"]).steps == []
    planned = make_plan([machine.groups().diagnosis()], only=["access"])
    assert [step.id for step in planned.steps] == ["access", "update"]
