"""Machines that release 0.1.0's own code has set up are taken over by this code, and undone."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from tests.chips import STRIX_POINT
from tests.lab.commands import DEFAULT_KERNEL
from tests.lab.compiler import offer_compiler
from tests.lab.endpoint import streamed
from tests.lab.footprint import assert_restored, assert_undo_restores, footprint
from tests.lab.host import run
from tests.lab.login import REPOSITORY, free_port
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile, served
from tests.upstream_runtime import download_table

pytestmark = [pytest.mark.lab, pytest.mark.slow]
RELEASE = "7a298791f9907b147baf04ea4b3fec9db22e86d1"
# The lab is run through sudo, and git refuses another user's clone unless it is told to trust it.
GIT = ("git", "-c", f"safe.directory={REPOSITORY}", "-C", REPOSITORY)
OLD_TOOL = "../release/gemma3n-setup"
INSTALLED_DIGEST = "cat /opt/gemma3n-setup/tool/digest"
SETUPS_UNITS = "find /etc/systemd -name 'gemma3n-setup-*' ! -name '*-guard.*'"
# With reboot.target masked, the reboot that setup has scheduled fails, and leaves all as it was.
RUN_UNTIL_THE_REBOOT = """
sudo systemctl mask --runtime reboot.target
{tool} setup --yes --reboot now --profile {profile} || [ $? = 3 ]
sudo test -e /var/lib/gemma3n-setup/resume.json
"""
TUNING, RUNTIMES = "cat ~/.local/state/gemma3n-setup/tuning/*", "ls /opt/gemma3n-setup/runtime"
# With the release's own code, and without the minutes that its search would take.
STORE_A_TUNING_RESULT = """
from pathlib import Path
from gemma3n_setup.checks import glance
from gemma3n_setup.inference import runtime
from gemma3n_setup.inference.settings import Settings
from gemma3n_setup.inference.speed import results
from gemma3n_setup.inference.weights import Weights
platform = glance.platform_of(glance.glance().evidence)
model = Weights(Path.home() / "small.gguf").fingerprint()
results.store(platform, "small.gguf", model, runtime.find_server(), Settings(threads=1), 0.1)
"""
KILL_WHEN = """
./gemma3n-setup setup --yes >/dev/null 2>&1 &
timeout 600 sh -c 'until {moment}; do sleep 0.05; done'
sudo pkill -KILL -f '[r]oot_copy'
wait
"""
KILL_IN_THE_TRIAL = KILL_WHEN.format(moment='pgrep -f "internal [t]ry-update"')
KILL_AT_THE_SWITCH = KILL_WHEN.format(moment="test ! -L /opt/gemma3n-setup/env/bin/python")
# It starts, as the installer checks, and then loads no model.
BROKEN_SERVER = '#!/bin/sh\n[ "$1" = --version ] || exit 1\n'


def stored(machine, name):
    return json.loads(machine.ssh(f"cat /var/lib/gemma3n-setup/{name}.json").stdout)


def is_within(earlier, later):
    """Tell whether a stored table has kept every value, whatever keys it has gained."""
    if not isinstance(earlier, dict):
        return earlier == later
    return all(key in later and is_within(value, later[key]) for key, value in earlier.items())


def broken_runtime(folder):
    (folder / "llama-server").write_text(BROKEN_SERVER)
    (folder / "llama-server").chmod(0o755)
    run("tar", "-czf", folder / "llama.tar.gz", "-C", folder, "llama-server")
    return folder / "llama.tar.gz"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Return an archive of the release's clone."""
    asking = [*GIT, "cat-file", "-e", RELEASE]
    if subprocess.run(asking, capture_output=True, check=False, timeout=60).returncode:
        pytest.skip(f"this clone lacks commit {RELEASE[:7]}: run git fetch --unshallow")
    archive = tmp_path_factory.mktemp("release") / "release.tar"
    run(*GIT, "archive", "--prefix=release/", f"--output={archive}", RELEASE)
    return archive


@pytest.fixture(scope="module")
def at_the_reboot(release):
    """Yield a machine on which the release has done all that comes before its reboot."""
    with Machine(STRIX_POINT) as machine:
        (machine.disk.root / "srv/release.tar").write_bytes(release.read_bytes())
        machine.ssh("tar -xf /srv/release.tar -C ~")
        # The release knows no ready-made NPU kernels, and compiles one.
        offer_compiler(machine)
        profile, before = lab_profile(machine, kernels=""), footprint(machine)
        machine.ssh(RUN_UNTIL_THE_REBOOT.format(tool=OLD_TOOL, profile=profile), timeout=1800)
        digest = machine.ssh(INSTALLED_DIGEST).stdout
        machine.hibernate()
        yield SimpleNamespace(machine=machine, footprint=before, digest=digest)


@pytest.fixture(scope="module")
def serving(at_the_reboot, small_model):
    """Yield a machine that the release has finished, with its service and a tuning result."""
    port = free_port()
    with Machine(STRIX_POINT, copy_of=at_the_reboot.machine) as machine:
        assert machine.unattended_result(900)["doctor"]["verdict"] == "ready"
        (machine.disk.root / "home/lab/small.gguf").write_bytes(small_model.read_bytes())
        machine.ssh(
            f"{OLD_TOOL} serve --install --yes --model ~/small.gguf --port {port} --context 512"
        )
        machine.ssh("/opt/gemma3n-setup/env/bin/python -IB -", stdin=STORE_A_TUNING_RESULT)
        machine.stop()
        yield SimpleNamespace(machine=machine, port=port)


def assert_serves(machine, port):
    machine.ssh("timeout 600 sh -c 'until systemctl is-active -q gemma3n-serve; do sleep 1; done'")
    assert streamed(port)


def test_a_finished_machine_is_updated_whole_and_can_be_purged(at_the_reboot, serving, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Machine(STRIX_POINT, copy_of=serving.machine) as machine:
        assert_serves(machine, serving.port)
        journal, profile = (stored(machine, name) for name in ("journal", "profile"))
        tuning = machine.ssh(TUNING).stdout
        assert "update" in [step["id"] for step in machine.tool("plan")["steps"]]

        report = machine.tool("setup --yes")["doctor"]
        assert (report["verdict"], report["warnings"]) == ("ready", [])
        assert machine.ssh(INSTALLED_DIGEST).stdout != at_the_reboot.digest
        assert "/copies/" in machine.ssh("pgrep -af 'gemma3n_setup [s]erve'").stdout
        assert "as tuned" in machine.ssh("systemctl show -p StatusText gemma3n-serve").stdout
        assert_serves(machine, serving.port)
        assert machine.ssh(TUNING).stdout == tuning
        assert is_within(profile["profile"], stored(machine, "profile")["profile"])
        assert is_within(journal["packages"], (now := stored(machine, "journal"))["packages"])
        assert all(
            now["files"][n]["former"] == one["former"] for n, one in journal["files"].items()
        )
        assert machine.ssh("cd /opt/gemma3n-setup; ls copies env tool | wc -w").stdout == "6\n"
        assert json.loads(machine.ssh("cd /; gemma3n-setup plan --json").stdout)["steps"] == []

        undone = json.loads(machine.ssh("cd /; gemma3n-setup undo --purge --yes --json").stdout)
        assert_restored(machine, at_the_reboot.footprint, undone)
        left = "ls -d ~/.cache/gemma3n-setup /var/{cache,log}/gemma3n-setup; pgrep llama-server"
        assert machine.ssh(f"set +e; {left}", check=False).stdout == ""


def test_an_update_that_is_broken_or_killed_leaves_the_old_service_answering(
    at_the_reboot, serving, monkeypatch, tmp_path
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Machine(STRIX_POINT, copy_of=serving.machine) as machine:
        assert_serves(machine, serving.port)
        runtimes = machine.ssh(RUNTIMES).stdout
        table = download_table(broken_runtime(tmp_path), served(tmp_path))
        profile = lab_profile(machine, more=f"runtime = 'upstream'\n{table}")
        refused = machine.ssh(f"./gemma3n-setup setup --yes --profile {profile}", check=False)
        assert (refused.returncode, "keeps gemma3n-setup 0.1.0" in refused.stderr) == (1, True), (
            refused.stderr
        )
        assert machine.ssh(RUNTIMES).stdout == runtimes

        machine.ssh(KILL_IN_THE_TRIAL)
        assert machine.ssh(INSTALLED_DIGEST).stdout == at_the_reboot.digest
        assert_serves(machine, serving.port)
        machine.ssh("sudo systemctl restart gemma3n-serve")
        assert_serves(machine, serving.port)

        machine.ssh(KILL_AT_THE_SWITCH)
        machine.reboot()
        assert_serves(machine, serving.port)
        assert machine.tool("setup --yes")["doctor"]["verdict"] == "ready"
        assert machine.tool("plan")["steps"] == []


def test_a_machine_stopped_before_its_reboot_is_finished_and_can_be_undone(at_the_reboot):
    machine = Machine(STRIX_POINT, copy_of=at_the_reboot.machine, same_boot=True)
    # This stands for the same boot, so the release's resume unit must not start.
    record = machine.disk.root / "var/lib/gemma3n-setup/resume.json"
    aside = record.rename(record.with_suffix(".aside"))
    with machine:
        machine.ssh("systemctl is-system-running --wait", check=False)
        aside.rename(record)
        assert machine.kernel.startswith("6.")
        assert machine.tool("setup --yes --reboot now", status=3)["rebooting"]
        ending = machine.unattended_result(900)
        assert (ending["outcome"], ending["doctor"]["verdict"]) == ("done", "ready")
        assert machine.ssh(INSTALLED_DIGEST).stdout != at_the_reboot.digest
        assert machine.ssh(DEFAULT_KERNEL).stdout == "vmlinuz-7\n"
        assert machine.ssh(SETUPS_UNITS).stdout == ""
        assert_undo_restores(machine, at_the_reboot.footprint)
