"""Fresh machines that can reach no address, set up from a kit that this machine has made."""

import json
import shutil

import pytest

from tests.chips import PHOENIX, STRIX_POINT
from tests.fastflowlm import release
from tests.hub import local_hub
from tests.lab.compiler import offer_compiler
from tests.lab.footprint import assert_restored, footprint
from tests.lab.host import run
from tests.lab.inventory import write_inventory
from tests.lab.lemonade import lemonade_package
from tests.lab.login import CLONE
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile_text, ready_made_kernels
from tests.local_server import serving
from tests.upstream_runtime import download_table

pytestmark = [pytest.mark.lab, pytest.mark.slow]
MODEL = "ada/small-GGUF/small-Q4_K_M.gguf"
STICK = "/home/lab/stick/kit"
APT_FILES = (
    "find /etc/apt /var/lib/apt/lists -type f ! -name '*-guard' -printf '%p %s %T@\\n' | sort"
)
ONLY_PYTHON = f"""
sudo dpkg --purge python3-venv python3.13-venv python3-pip-whl
sudo find {CLONE} -mindepth 1 -delete
sudo find /var/lib/apt/lists -type f -delete
! python3 -c 'import ensurepip' && ! python3 -c 'import pip'
"""


def cut_off(chip):
    machine = Machine(chip)
    machine.has_firewall, machine.shares_apt_cache = True, False
    return machine


def strip(machine):
    machine.ssh(ONLY_PYTHON)
    assert "unreachable" in machine.ssh("sudo apt-get -oAcquire::Retries=0 update || true").stdout


@pytest.fixture
def elsewhere(cli, tmp_path, monkeypatch, upstream_archive, small_model):
    """Stands for the machine with a network. Its servers have stopped before a kit is used."""
    for name in ("XDG_CACHE_HOME", "ANSIBLE_HOME", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))

    class Elsewhere:
        kit, profile = tmp_path / "kit", tmp_path / "offline.toml"

        def fleet(self, *arguments):
            done = cli("fleet", *arguments, "-i", self.inventory, "--json", seconds=3000)
            assert done.stdout, done.stderr
            return done

        def make_kit(self, machines, extends, more=""):
            first = next(iter(machines.values()))
            ports = {name: machine.port for name, machine in machines.items()}
            self.inventory = write_inventory(tmp_path, ports, first)
            self.fleet("doctor", "--quick", "--save", tmp_path / "saved")
            with local_hub() as hub, serving("/") as files:
                repository, _, name = MODEL.rpartition("/")
                hub.files[repository] = {name: small_model.read_bytes()}
                settings = f'runtime = "upstream"\nhub_endpoint = "{hub.address}"\n{more}\n'
                settings += download_table(upstream_archive, f"{files}{upstream_archive.parent}")
                kernels = ready_made_kernels(first, f"{files}{first.parts}/ready-made")
                text = lab_profile_text(first, extends, more=settings, kernels=kernels)
                text = text.replace('wheels = "/srv"', 'route = "ready-made"')
                self.profile.write_text(text.replace("/lab/parts", str(first.parts)))
                making = ("-o", self.kit, "--from", tmp_path / "saved", "--profile", self.profile)
                done = cli("kit", "make", *making, "--yes", "--json", seconds=1800)
            assert done.status == 0, done.stderr

    return Elsewhere()


def carry(kit, machine):
    """Copy a kit as FAT32 would keep it, with no modes, into a folder that _apt cannot enter."""
    stick = machine.disk.root / STICK.lstrip("/")
    shutil.copytree(kit, stick, copy_function=shutil.copyfile)
    run("chown", "-R", f"--reference={stick.parents[1]}", stick.parent)
    stick.parent.chmod(0o700)


def from_kit(machine, arguments):
    return machine.ssh(f"sh {STICK}/gemma3n-setup {arguments}", check=False, timeout=1800)


def test_a_machine_with_only_python_goes_from_fresh_to_a_chat_and_back(elsewhere):
    with cut_off(STRIX_POINT) as machine:
        strip(machine)
        elsewhere.make_kit({"desk": machine}, "default", f'[model]\nname = "{MODEL}"')
        carry(elsewhere.kit, machine)
        assert from_kit(machine, f"kit check {STICK}").returncode == 0
        before, apt_files = footprint(machine), machine.ssh(APT_FILES).stdout

        machine.ssh(f"echo >{STICK}/apt/extra.deb")
        refused = from_kit(machine, f"setup --kit {STICK} --yes")
        assert (refused.returncode, "foreign: apt/extra.deb" in refused.stderr) == (1, True)
        machine.ssh(f"rm {STICK}/apt/extra.deb; test ! -e /opt/gemma3n-setup")

        # The stick is pulled out as the machine goes down.
        boot = machine.boot_id()
        setup = f"sh {STICK}/gemma3n-setup setup --kit {STICK} --yes --reboot now --json"
        first = machine.ssh(f"{setup} || mv ~/stick ~/pulled", check=False, timeout=1800)
        assert json.loads(first.stdout)["rebooting"], first.stdout + first.stderr
        machine.wait_for_boot(120, after=boot)
        ending = machine.unattended_result(900)
        assert (ending["outcome"], ending["doctor"]["verdict"]) == ("done", "ready"), ending
        machine.ssh("test ! -e /opt/gemma3n-setup/kit; test ! -e ~/stick")
        machine.ssh("dpkg --status amdrocm-blas10.0-gfx1150")
        assert machine.ssh(APT_FILES).stdout == apt_files

        answer = json.loads(machine.ssh("gemma3n-setup chat Hi --max-tokens 3 --json").stdout)
        assert answer["device"] == "igpu"
        assert answer["tokens"] > 0

        undone = machine.ssh("sh ~/pulled/kit/gemma3n-setup undo --yes --json")
        assert_restored(machine, before, json.loads(undone.stdout))


def test_two_hosts_get_the_same_versions_from_one_kit(elsewhere):
    with cut_off(STRIX_POINT) as desk, cut_off(PHOENIX) as laptop:
        hosts = {"desk": desk, "laptop": laptop}
        for machine in hosts.values():
            strip(machine)
        elsewhere.make_kit(hosts, "minimal")
        using = ("--kit", elsewhere.kit, "--profile", elsewhere.profile)
        done = elsewhere.fleet("setup", *using, "--yes", "--reboot", "now")
        verdicts = {
            name: (one["doctor"] or {}).get("verdict") for name, one in done.json["hosts"].items()
        }
        assert (done.status, verdicts) == (0, dict.fromkeys(hosts, "ready")), done.stdout
        assert desk.ssh("dpkg-query -W").stdout == laptop.ssh("dpkg-query -W").stdout
        for machine in hosts.values():
            machine.ssh("test ! -e /opt/gemma3n-setup/kit")


def test_every_add_on_comes_from_a_kit(machine, cli, tmp_path):
    machine.has_firewall, machine.shares_apt_cache = True, False
    xrt, kernel = machine.disk.root / "usr/lib/x86_64-linux-gnu", machine.parts / "kernels/npu2"
    flm = release.pack(release.lay_out(tmp_path / "flm", xrt, kernel), tmp_path / "flm.tar.gz")
    offer_compiler(machine, 1000)
    wheels = shutil.move(machine.disk.root / "srv", tmp_path / "wheels")
    machine.ssh("./gemma3n-setup doctor --quick --save ~/desk.json", check=False)
    with serving(release.fill_hub(tmp_path)) as hub:
        tables = f"""hub_endpoint = "{hub}"
[downloads.fastflowlm]
address = "file:{tmp_path}/flm.tar.gz"
sha256 = "{flm}"
[downloads.lemonade-debian13]
address = "file:{lemonade_package()}"
sha256 = "{run("sha256sum", lemonade_package())[:64]}"
"""
        text = lab_profile_text(machine, more=tables).replace('"/srv"', f'"{wheels}"')
        (tmp_path / "all.toml").write_text(text.replace("/lab/parts", str(machine.parts)))
        snapshot, status = (
            machine.disk.root / at for at in ("home/lab/desk.json", "var/lib/dpkg/status")
        )
        making = ("--from", snapshot, "--installed", status, "--profile", tmp_path / "all.toml")
        done = cli(
            "kit", "make", "-o", tmp_path / "kit", *making, "--with=lemonade,iron", seconds=1800
        )
    assert done.status == 0, done.stderr
    carry(tmp_path / "kit", machine)
    machine.reboot()
    strip(machine)

    done = from_kit(machine, f"setup --kit {STICK} --yes --json")
    assert done.returncode == 0, done.stdout + done.stderr
    proofs = json.loads(done.stdout)["doctor"]["proofs"]
    statuses = {name: proof["status"] for name, proof in proofs.items()}
    assert statuses == dict.fromkeys(("fastflowlm", "lemonade", "iron"), "pass")
