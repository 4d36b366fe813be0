"""This machine as the controller, and lab machines over real sshd."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from gemma3n_setup.common.itself import own_command
from tests.chips import PHOENIX, STRIX_HALO, STRIX_POINT
from tests.hub import local_hub
from tests.lab.commands import STATE
from tests.lab.endpoint import streamed
from tests.lab.footprint import assert_restored, footprint
from tests.lab.host import run
from tests.lab.inventory import write_inventory
from tests.lab.login import CA_BUNDLE, copy_repository, free_port
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile_text

pytestmark = pytest.mark.lab
NO_GROUP = "sudo gpasswd --delete lab render"
NO_VULKAN = "sudo dpkg --purge mesa-vulkan-drivers"
NO_LIMIT = "sudo rm /etc/security/limits.d/99-gemma3n-setup.conf"
TRACES = "sudo find /tmp /var/tmp /dev/shm ~ -type f -newer ~/mark ! -name planted"


@pytest.fixture
def fleet(journey, tmp_path, monkeypatch, cli):
    for name in ("XDG_CACHE_HOME", "ANSIBLE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))

    class Fleet(ExitStack):
        ports = {}

        def add(self, name, breaking="true", chip=STRIX_POINT, copy_of=journey.machine):
            machine = self.enter_context(Machine(chip, copy_of=copy_of))
            machine.ssh(breaking)
            self.ports[name] = machine.port
            return machine

        def inventory(self, variables=None):
            return write_inventory(tmp_path, self.ports, journey.machine, variables)

        def run(self, arguments, status=0, stdin="", variables=None):
            done = cli(
                "fleet",
                *arguments.split(),
                "-i",
                self.inventory(variables),
                "--json",
                stdin=stdin,
                seconds=1800,
            )
            assert done.status == status, done.stderr + re.sub(
                r'"checks": .*?"smoke": [n{]', "", done.stdout
            )
            return done.json

    with Fleet() as made:
        yield made


def groups(document):
    return {group["cause"]: group["hosts"] for group in document["groups"]}


def outcomes(document):
    return {
        name: (host["outcome"], bool(host["changed"])) for name, host in document["hosts"].items()
    }


def test_an_unreachable_host_is_not_the_canary_and_hides_nobody(fleet):
    fleet.ports["away"] = free_port()
    machine = fleet.add("desk", f"{NO_GROUP}; touch ~/mark")
    examined = fleet.run("doctor --quick", status=1)
    assert groups(examined) == {"render-group-missing": ["desk"]}
    assert "Connection refused" in examined["unreachable"]["away"]
    assert machine.ssh(TRACES).stdout == ""

    ending = fleet.run("setup --yes", status=1)
    assert (outcomes(ending), list(ending["unreachable"])) == ({"desk": ("done", True)}, ["away"])
    assert ending["hosts"]["desk"]["doctor"]["verdict"] == "ready"


@pytest.mark.slow
def test_three_chips_are_grouped_mended_and_restored(journey, fleet, tmp_path):
    with_password = (
        "echo 'lab:open sesame' | sudo chpasswd; sudo sed -i 's/NOPASSWD: //' /etc/sudoers.d/lab"
    )
    fleet.ports["away"] = free_port()
    machines = {
        "phoenix": fleet.add("phoenix", NO_GROUP, PHOENIX),
        "halo": fleet.add("halo", NO_VULKAN, STRIX_HALO),
        "fresh": fleet.add(
            "fresh", "sudo apt-get purge -y python3-venv 'python3.*-venv'", copy_of=None
        ),
    }
    machines["fresh"].ssh(with_password)
    machines["fresh"].sudo_password = "open sesame"
    before = dict.fromkeys(machines, journey.footprint) | {"fresh": footprint(machines["fresh"])}

    examined = fleet.run("doctor --quick", status=1)
    assert {
        cause: hosts
        for cause, hosts in groups(examined).items()
        if "hsa" not in cause and "gfx" not in cause
    } == {
        "render-group-missing": ["fresh", "phoenix"],
        "kernel-too-old": ["fresh"],
        "vulkan-driver-missing": ["halo"],
    }
    assert list(examined["unreachable"]) == ["away"]
    refused = fleet.run("setup --yes --limit fresh", status=1)
    assert "Missing sudo password" in refused["unreachable"]["fresh"]

    as_root = {"stdin": "open sesame\n", "status": 1}
    ending = fleet.run("setup --yes --reboot now --serial 2 -K", **as_root)
    assert outcomes(ending) == dict.fromkeys(machines, ("done", True))
    full = fleet.run("doctor --limit !away")
    verdicts = {name: host["verdict"] for name, host in full["hosts"].items()}
    assert verdicts == dict.fromkeys(("halo", "phoenix", "fresh"), "ready")
    assert {host["smoke"]["stages"][-1]["status"] for host in full["hosts"].values()} == {"pass"}
    assert len({m.ssh("cat /opt/gemma3n-setup/tool/digest").stdout for m in machines.values()}) == 1

    states = [machine.ssh(STATE).stdout for machine in machines.values()]
    assert outcomes(fleet.run("setup --yes --reboot now -K", **as_root)) == dict.fromkeys(
        machines, ("done", False)
    )
    assert [machine.ssh(STATE).stdout for machine in machines.values()] == states

    undone = fleet.run("undo --purge --yes -K", **as_root)
    for name, machine in machines.items():
        assert_restored(machine, before[name], undone["hosts"][name])
        machine.ssh("test ! -e /var/log/gemma3n-setup")
    assert "sesame" not in machines["fresh"].ssh("sudo journalctl --no-pager").stdout
    assert [
        log for log in tmp_path.glob("XDG_CACHE_HOME/*/fleet/*") if "sesame" in log.read_text()
    ] == []


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["a task fails", "the inference is wrong"])
def test_a_canary_that_fails_stops_the_rollout(fleet, trouble):
    canary = fleet.add("canary", NO_VULKAN)
    if trouble == "a task fails":
        canary.ssh("sudo apt-mark hold mesa-vulkan-drivers")
    else:
        canary.set_npu_fault("wrong")
    others = [fleet.add(name, NO_GROUP) for name in ("second", "third")]
    states = [machine.ssh(STATE).stdout for machine in others]

    ending = fleet.run("setup --yes --max-fail-percentage 50", status=1)
    host = ending["hosts"]["canary"]
    if trouble == "a task fails":
        assert host["failure"]["cause"] == "a package that has to change is held"
    else:
        assert host["doctor"]["root_causes"] == ["npu-wrong-result"]
    assert ending["untouched"] == ["second", "third"]
    assert [machine.ssh(STATE).stdout for machine in others] == states


@pytest.mark.slow
def test_a_host_that_waits_for_a_reboot_or_a_person_holds_the_rollout(fleet):
    no_firmware = "sudo rm -r /lib/firmware/amdnpu"
    sealed, canary = (fleet.add(name, no_firmware) for name in ("encrypted", "canary"))
    for machine in (sealed, canary):
        machine.reboot()
    uuid = sealed.state / "sys/class/block/dm-0/dm/uuid"
    uuid.parent.mkdir(parents=True)
    uuid.write_text("CRYPT-LUKS2-0\n")
    boots = [sealed.boot_id(), canary.boot_id()]
    for _ in range(2):
        assert fleet.run("setup --yes", status=3)["untouched"] == ["encrypted"]
    assert [sealed.boot_id(), canary.boot_id()] == boots

    ending = fleet.run("setup --yes --reboot now", status=3)
    assert {name: host["outcome"] for name, host in ending["hosts"].items()} == {
        "canary": "done",
        "encrypted": "waiting",
    }
    assert (sealed.boot_id() == boots[0], canary.boot_id() == boots[1]) == (True, False)


@pytest.mark.slow
def test_an_interrupted_rollout_reports_and_carries_on(fleet):
    for name in ("first", "second"):
        fleet.add(name, f"{NO_LIMIT}; {NO_GROUP}")
    command = [*own_command(), "fleet", "setup", "--yes", "--json", "-i", fleet.inventory()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as rollout:
        next(line for line in rollout.stderr if "Raise memlock" in line)
        rollout.send_signal(signal.SIGINT)
        ending = json.loads(rollout.communicate(timeout=120)[0])
    assert (rollout.returncode, ending["untouched"], outcomes(ending)["first"]) == (
        130,
        ["second"],
        ("waiting", True),
    )
    assert {host["doctor"]["verdict"] for host in fleet.run("setup --yes")["hosts"].values()} == {
        "ready"
    }


@pytest.fixture(scope="module")
def playbook(tmp_path_factory):
    """Plain ansible-playbook, with nothing of ours but the installed wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    copy_repository(folder / "clone")
    pip = (sys.executable, "-m", "pip", "--quiet")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, folder / "clone")
    run(*pip, "install", "--no-deps", "--target", folder / "installed", *folder.glob("*.whl"))

    def play(*arguments):
        variables = os.environ | {
            "PYTHONPATH": str(folder / "installed"),
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_PIPELINING": "1",
        }
        return run(
            sys.executable, "-m", "ansible", "playbook", *arguments, env=variables, cwd=folder
        )

    return play


@pytest.mark.slow
def test_the_site_playbook_from_the_wheel_gives_the_same_end_state(fleet, playbook):
    breaking = (
        f"{NO_LIMIT}; {NO_GROUP}; {NO_VULKAN}; sudo rm -r /opt/gemma3n-setup/{{tool,copies/*/tool}}"
    )
    by_command, by_playbook = fleet.add("command", breaking), fleet.add("playbook", breaking)
    fleet.run("setup --yes --limit command")
    site = ("gemma3n.setup.site", "-i", fleet.inventory(), "--limit", "playbook")

    state = by_playbook.ssh(STATE).stdout
    preview = playbook(*site, "--check", "--diff")
    assert ["+* - memlock unlimited" in preview, "add lab to render" in preview] == [True, True]
    playbook(*site, "--tags", "someone_elses")
    assert by_playbook.ssh(STATE).stdout == state
    playbook(*site, "--tags", "memlock,access", "--skip-tags", "access")
    assert [step["id"] for step in by_playbook.tool("plan")["steps"]] == ["vulkan", "access"]

    playbook(*site)
    records = (
        "cd /var/lib/gemma3n-setup; cat journal.json profile.json /opt/gemma3n-setup/tool/digest"
    )
    assert by_playbook.ssh(records).stdout == by_command.ssh(records).stdout
    assert {
        line for line in footprint(by_playbook) ^ footprint(by_command) if "__pycache__" not in line
    } == set()
    assert re.search(r"changed=0 .*failed=0", playbook(*site))


@pytest.mark.slow
def test_roles_work_alone_in_someone_elses_playbook(fleet, playbook, tmp_path):
    machine = fleet.add("desk", f"{NO_LIMIT}; sudo rm -r /opt/gemma3n-setup/{{tool,copies/*/tool}}")
    roles = [{"role": "gemma3n.setup.memlock", "memlock_limit": "1048576"}, "gemma3n.setup.runtime"]
    (tmp_path / "own.yml").write_text(
        json.dumps([{"hosts": "all", "become": True, "roles": roles}])
    )
    playbook(tmp_path / "own.yml", "-i", fleet.inventory())
    assert (
        machine.ssh(
            "ulimit -l; /opt/gemma3n-setup/env/bin/python -m gemma3n_setup --version"
        ).stdout.split()[1]
        == "gemma3n-setup"
    )
    assert (
        "* - memlock 1048576"
        in machine.ssh("cat /etc/security/limits.d/99-gemma3n-setup.conf").stdout
    )


@pytest.mark.slow
def test_users_are_set_by_host_and_the_one_who_fares_worst_is_reported(fleet):
    for name in ("shared", "own"):
        fleet.add(name, "sudo useradd --create-home guest")
    variables = {"shared": {"gemma3n_users": ["lab", "guest"]}}
    examined = fleet.run("doctor --quick", status=1, variables=variables)
    assert (groups(examined), examined["hosts"]["shared"]["user"]) == (
        {"render-group-missing": ["shared"]},
        "guest",
    )
    plans = fleet.run("plan", variables=variables)["hosts"]
    assert {
        name: [step["variables"] for step in plan["steps"]] for name, plan in plans.items()
    } == {
        "shared": [{"access_users": ["guest"]}],
        "own": [],
    }


@pytest.mark.slow
def test_a_service_profile_ends_a_rollout_with_an_endpoint(
    fleet, small_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    machine, port, profile = fleet.add("desk"), free_port(), tmp_path / "serving.toml"
    serving = {"desk": {"gemma3n_profile": str(profile)}}
    with local_hub() as hub:
        hub.files["someone/models"] = {"small.gguf": small_model.read_bytes()}
        service = f"model.name = 'someone/models'\nservice = {{enable = true, port = {port}}}"
        more = f"ca_bundle = '{CA_BUNDLE}'\nhub_endpoint = '{hub.address}'\n{service}"
        profile.write_text(lab_profile_text(machine, more=more))
        assert outcomes(fleet.run("setup --yes", variables=serving)) == {"desk": ("done", True)}
    assert streamed(port)
    assert machine.ssh("sudo find /home/lab ! -user lab").stdout == ""
    assert outcomes(fleet.run("setup --yes", variables=serving)) == {"desk": ("done", False)}

    machine.ssh("sudo rm -r /opt/gemma3n-setup/copies/*/env/{lib,built-from}")
    after_a_new_python = fleet.run("setup --yes", variables=serving)
    assert after_a_new_python["hosts"]["desk"]["doctor"]["verdict"] == "ready"

    fleet.run("undo --yes")
    assert machine.ssh("pgrep llama-server", check=False).stdout == ""
