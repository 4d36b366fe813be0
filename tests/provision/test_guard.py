"""The guard's step, its decisions, its package hook and its login script."""

import os
import pwd
import subprocess
from pathlib import Path
from types import SimpleNamespace

import jinja2
import pytest
import yaml

from gemma3n_setup.checks.next_boot import fault_at_next_boot
from gemma3n_setup.cli.render.guard import notice_on, warning_on
from gemma3n_setup.common import guard_paths, paths
from gemma3n_setup.module_utils.machine_lock import take_lock
from gemma3n_setup.profiles.loader import profile_from
from gemma3n_setup.provision.guard import checking, other_runs, schedule
from gemma3n_setup.provision.guard.package_hook import forecast_from
from tests.checks.test_changes import FIRMWARE, MESA, NEW, OLD, WORKING_KERNEL, upgraded
from tests.machines import printed, ready

ROLE = Path(__file__).parents[2] / "playbooks/roles/guard"
ME = pwd.getpwuid(os.getuid())
OFF = profile_from({"guard": {"enable": False}}, "")
DAY = 86400


def guard_step(machine, profile=None):
    return next((step for step in machine.plan(profile).steps if step.id == "guard"), None)


def test_it_is_planned_until_it_is_whole_and_removed_when_turned_off():
    assert guard_step(ready()) is None
    partial = ready().listing("guard-files", *guard_paths.FILES)
    assert guard_step(partial).variables["guard_package_manager"] == "apt"
    assert guard_step(partial, OFF).variables == {"guard_enabled": False}
    assert guard_step(ready().listing("guard-files"), OFF) is None
    assert guard_step(ready().listing("guard-files").listing("container", "/run/x")) is None


def rendered(text, **variables):
    given = yaml.safe_load((ROLE / "vars/main.yml").read_text()) | variables
    return jinja2.Template(text, undefined=jinja2.StrictUndefined).render(given)


def test_the_role_writes_the_files_that_the_step_looks_for():
    tasks = yaml.safe_load((ROLE / "tasks/main.yml").read_text())
    files = [one for task in tasks for one in task.get("gemma3n.setup.files", {}).get("files", [])]
    assert {rendered(one["path"]) for one in files} == {
        *guard_paths.FILES,
        *guard_paths.PACKAGE_HOOKS.values(),
    }
    assert rendered("{{ __guard_results }}") == str(guard_paths.RESULTS)


def is_due(machine, earlier_look=None, age=0, has_notice=False):
    return schedule.is_due(schedule.describe(machine.snapshot, has_notice), earlier_look, age)


def test_a_boot_with_nothing_changed_runs_nothing_and_the_timer_renews_old_metrics():
    same = ready().recorded()
    assert (is_due(same, None, 9 * DAY), is_due(same, "x", DAY / 2)) == (False, False)
    assert is_due(same, "x", 2 * DAY)


def test_a_doubt_is_examined_once_and_again_on_mains():
    assert is_due(ready())  # it has no record
    assert is_due(ready().recorded(), has_notice=True)  # the way back may have been taken
    changed = ready().versions({MESA: "1"}).recorded().versions({MESA: "2"})
    look = schedule.describe(on_battery(changed).snapshot, False).look
    assert (is_due(changed), is_due(changed, look)) == (True, False)
    changed.files["batteries"] = []
    assert is_due(changed, look)


def test_firmware_that_waits_for_the_restart_is_neither_checked_nor_recorded_as_good():
    machine = ready().versions({FIRMWARE: OLD, MESA: "1"}).recorded(source="stack-at-boot")
    machine.recorded().versions({FIRMWARE: NEW, MESA: "1"}).firmware()
    assert not is_due(machine)
    assert is_due(machine.versions({FIRMWARE: NEW, MESA: "2"}))
    machine.recorded().unbound().files["stack-at-boot"] = []
    packages = [str(change) for change in machine.report().changes if change.is_package]
    assert packages == [f"{FIRMWARE}: {OLD} -> {NEW}"]


def on_battery(machine):
    return machine.file("batteries", "/BAT0/uevent", "POWER_SUPPLY_STATUS=Discharging")


@pytest.fixture
def guard(tmp_path, monkeypatch):
    """Run the guard's check on a synthetic machine, as root of a state folder of its own."""
    monkeypatch.setattr(paths, "STATE", tmp_path / "state")
    monkeypatch.setattr(paths, "LOCK", tmp_path / "lock")
    monkeypatch.setattr(other_runs, "RESUME_RECORD", tmp_path / "resume.json")
    monkeypatch.setattr(other_runs, "_is_resuming", lambda: False)
    monkeypatch.setattr(guard_paths, "RESULTS", paths.STATE / "guard")
    for name in ("METRICS", "NOTICE"):
        monkeypatch.setattr(guard_paths, name, guard_paths.RESULTS / name)
    monkeypatch.setattr(guard_paths, "LAST_LOOK", tmp_path / "look")
    paths.STATE.mkdir()
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(checking, "user_of_unattended_run", lambda: ME.pw_name)
    monkeypatch.setattr(checking, "process", SimpleNamespace(run=lambda *_: None))
    ran = []
    for module, name in ((checking.live, "add_smoke"), (checking.proving, "add_proofs")):
        monkeypatch.setattr(module, name, lambda *_, name=name: ran.append(name))
    monkeypatch.setattr(checking.live, "add_second_opinions", lambda *_: [])

    def check(machine, is_in_doubt=True, meanwhile=lambda: None):
        ran.clear()
        monkeypatch.setattr(
            checking.live, "take_snapshot", lambda _: meanwhile() or machine.snapshot
        )
        return checking.examine_and_publish(schedule.Due(is_in_doubt, ""), notice_on)

    return SimpleNamespace(check=check, ran=ran)


def test_a_fault_leaves_a_private_notice_and_metrics_and_ready_takes_it_away(guard):
    notice = guard.check(upgraded())
    assert notice.startswith("gemma3n-setup: Gemma 3n has stopped working. The NPU's firmware")
    assert f"* {FIRMWARE}: {OLD} -> {NEW}" in guard_paths.NOTICE.read_text()
    assert guard_paths.NOTICE.stat().st_mode & 0o777 == 0o600
    assert f'after="{NEW}",before="{OLD}",suspect="yes"' in guard_paths.METRICS.read_text()
    assert not (paths.STATE / "last-good.json").exists()
    written = guard_paths.NOTICE.stat().st_ino
    guard.check(upgraded())
    assert guard_paths.NOTICE.stat().st_ino == written  # or each login would show it again

    assert guard.check(ready()) == ""
    assert (guard_paths.NOTICE.exists(), (paths.STATE / "last-good.json").exists()) == (False, True)


def test_a_battery_gets_no_inference_and_a_refresh_no_proofs(guard):
    guard.check(ready())
    assert guard.ran == ["add_smoke", "add_proofs"]
    guard.check(ready(), is_in_doubt=False)
    assert guard.ran == ["add_smoke"]
    guard.check(on_battery(ready().quick()))
    assert guard.ran == []


def test_a_check_without_an_inference_does_not_clear_wrong_answers(guard):
    guard.check(ready().failed_stage("decode", "decode-wrong-result"))
    guard.check(on_battery(ready().quick()))
    assert "decode-wrong-result" in guard_paths.NOTICE.read_text()
    assert "decode-wrong-result" in guard_paths.METRICS.read_text()


def test_it_gives_way_to_setup_and_leaves_nothing_after_undo(guard):
    lock = take_lock(paths.LOCK)
    assert (schedule.check_that_is_due(), guard.check(upgraded())) == (None, "")
    os.close(lock)
    other_runs.RESUME_RECORD.touch()
    assert other_runs.is_setup_at_work()
    other_runs.RESUME_RECORD.unlink()
    assert not other_runs.is_setup_at_work()
    assert guard.check(upgraded(), meanwhile=(paths.STATE / "journal.json").touch) == ""
    assert not guard_paths.RESULTS.exists()
    (paths.STATE / "journal.json").unlink()
    assert guard.check(upgraded(), meanwhile=paths.STATE.rmdir) == ""
    assert not paths.STATE.exists()


def with_kernels(machine, *releases):
    return machine.listing("kernel-images", *(f"/boot/vmlinuz-{one}" for one in releases))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m, None),
        (lambda m: with_kernels(m, "6.12.9", WORKING_KERNEL), None),
        (lambda m: with_kernels(m, "7.10.0", WORKING_KERNEL), "npu-driver-missing"),
        (lambda m: with_kernels(m, "7.10.0").installed_kernel("7.10.0"), None),
        (lambda m: m.listing("kernel-images", "/lib/modules/7.9-arch1/vmlinuz"), "npu-driver-missing"),
        (lambda m: with_kernels(m, "7.10.0").listing("dkms-sources", "/x"), "driver-build-failed"),
        (lambda m: m.firmware(), "npu-firmware-missing"),
        (lambda m: m.firmware("npu.sbin"), "npu-firmware-legacy"),
        (lambda m: m.firmware("npu.sbin").driver_options("force_cmdlist=0"), None),
        (lambda m: m.firmware("npu_8.sbin"), "npu-firmware-missing"),
        (lambda m: m.firmware("npu_8.sbin").command(f"firmware-for {WORKING_KERNEL}", printed("amdnpu/17f0_10/npu_8.sbin")), None),
        (lambda m: with_kernels(m, "6.17.0").installed_kernel("6.17.0").firmware("npu_7.sbin"), "npu-firmware-missing"),
    ],
)  # fmt: skip
def test_the_next_boot_is_foreseen(change, cause):
    fault = fault_at_next_boot(change(with_kernels(ready(), WORKING_KERNEL)).evidence)
    assert (fault and fault.cause) == cause


def test_the_warning_has_the_package_and_the_way_back():
    warning = warning_on(forecast_from(with_kernels(upgraded(), WORKING_KERNEL).snapshot))
    assert f"--allow-downgrades {FIRMWARE}={OLD}" in warning
    assert MESA not in warning


@pytest.mark.parametrize(
    "tool", ["", "#!/bin/sh\necho conf.gpgcheck=0; echo Traceback >&2; exit 1"]
)
def test_the_hook_succeeds_with_a_broken_tool_or_none_and_gives_dnf_no_orders(tmp_path, tool):
    if tool:
        (tmp_path / "python").write_text(tool)
        (tmp_path / "python").chmod(0o755)
    template = (ROLE / "templates/package-hook.j2").read_text()
    script = rendered(template, __guard_python=tmp_path / "python")
    done = subprocess.run(["sh", "-c", script], capture_output=True, check=False, timeout=60)
    assert (done.returncode, done.stdout) == (0, b"")
    assert done.stderr == (b"conf.gpgcheck=0\n" if tool else b"")


def test_a_login_shows_a_notice_once_and_not_after_a_ready_doctor(tmp_path):
    script = rendered((ROLE / "templates/login.sh.j2").read_text(), __guard_results=tmp_path)
    (tmp_path / "login.sh").write_text(script.replace("/var/lib/", f"{tmp_path}/"))

    def login():
        command = ["script", "-qec", f"sh {tmp_path}/login.sh", "/dev/null"]
        variables = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, env=variables, timeout=60)

    assert login() == b""
    (tmp_path / "notice.txt").write_text("broken")
    assert (login(), login()) == (b"broken", b"")
    (tmp_path / ".local/state/gemma3n-setup-guard.seen").unlink()
    (tmp_path / ".local/state/gemma3n-setup").mkdir()
    (tmp_path / ".local/state/gemma3n-setup/last-good.json").touch()
    assert login() == b""
