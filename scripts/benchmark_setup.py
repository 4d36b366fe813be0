"""Times a first setup beside a bare script that installs the same things.

usage: scripts/run benchmark_setup [--finished] [TURNS]

In each turn, `setup --profile minimal` and the script each get a fresh lab machine, so this needs
root and the lab. With --finished, it times `setup --yes` against `doctor` on this machine instead,
and refuses to if setup has work to do here.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmark_doctor import compare

from gemma3n_setup.profiles.knowledge import distributions
from tests.chips import STRIX_POINT
from tests.lab.host import debian_mirror, why_no_lab
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile, served
from tests.upstream_runtime import download_table, stand_in_archive

TOOL = str(Path(__file__).parents[1] / "gemma3n-setup")
# Lab machines share their downloads of packages. Here each has to fetch its own.
APT_CACHE = "/var/cache/apt/archives"
# What an expert would type, as root. It checks nothing, records nothing, and holds no old Linux
# kernel as the default.
BARE_SCRIPT = """
export DEBIAN_FRONTEND=noninteractive
echo 'deb {mirror} trixie-backports main non-free-firmware' >/etc/apt/sources.list.d/backports.list
apt-get update
apt-get install -y --no-install-recommends -t trixie-backports {from_backports}
apt-get install -y --no-install-recommends {from_main}
mkdir /opt/bare; cd /opt/bare
python3 - {addresses} <<'END'
import sys, urllib.request
for address in sys.argv[1:]:
    urllib.request.urlretrieve(address, address.rpartition("/")[2])
END
tar -xf llama-*.tar.gz
"""
# The libraries that the smoke inference and the service run on.
BARE_LIBRARIES = """
python3 -m venv /opt/bare/env
/opt/bare/env/bin/pip install --quiet --no-cache-dir --require-hashes --only-binary=:all: \\
    --requirement provision/bootstrap/requirements.txt
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)


def cost_of(machine: Machine, command: str, status: int = 0, stdin: str = "") -> Cost:
    """Time a command inside a lab machine, with all of its children."""
    timed = f"set +e; TIMEFORMAT='%R %U %S'; time {command}"
    done = machine.ssh(timed, check=False, timeout=3600, stdin=stdin)
    if done.returncode != status:
        sys.exit(f"error: {command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    seconds, user, system = map(float, done.stderr.split()[-3:])
    return Cost(seconds, user + system)


@contextmanager
def fresh_machine() -> Iterator[Machine]:
    with Machine(STRIX_POINT) as machine:
        machine.ssh(f"sudo mount -t tmpfs -o mode=755 empty {APT_CACHE}")
        try:
            yield machine
        finally:  # it hides one of the lab's own mounts, for which a shutdown would wait
            machine.ssh(f"sudo umount {APT_CACHE}")


def packages_on(machine: Machine) -> set[str]:
    return set(machine.ssh("dpkg-query -W").stdout.splitlines())


def fresh_setup(archive: Path) -> tuple[Cost, set[str]]:
    """Run setup from a new clone until it asks for the reboot. Also return what is installed."""
    table = download_table(archive, served(archive.parent))
    with fresh_machine() as machine:
        profile = lab_profile(machine, extends="minimal", more=table)
        cost = cost_of(machine, f"./gemma3n-setup setup --yes --profile {profile}", status=3)
        return cost, packages_on(machine)


def fresh_bare_script(archive: Path) -> tuple[Cost, Cost, set[str]]:
    """Return the cost of the script, that of the Python libraries, and what is installed."""
    debian = next(one for one in distributions() if one.codename == "trixie")
    assert debian.kernel
    assert debian.xrt
    with fresh_machine() as machine:
        npu_kernel = served(machine.parts / "ready-made")
        script = BARE_SCRIPT.format(
            mirror=debian_mirror(),
            from_backports=" ".join(
                [*debian.kernel.packages, *debian.firmware.packages, *debian.xrt.packages]
            ),
            from_main=" ".join(debian.vulkan.packages),
            addresses=f"{served(archive.parent)}/{archive.name}"
            f" {npu_kernel}/npu2-xclbin {npu_kernel}/npu2-instructions",
        )
        as_root = 'sudo --preserve-env=PIP_CERT sh -ec "$(cat)"'
        costs = [cost_of(machine, as_root, stdin=part) for part in (script, BARE_LIBRARIES)]
        return costs[0], costs[1], packages_on(machine)


def against_a_bare_script(turns: int) -> None:
    if reason := why_no_lab():
        sys.exit(f"error: {reason}.")
    archive, rows = stand_in_archive(), []
    for _ in range(turns):
        script, libraries, bare_packages = fresh_bare_script(archive)
        setup, setups_packages = fresh_setup(archive)
        if differing := sorted(bare_packages ^ setups_packages):
            sys.exit(f"error: the two sides installed different packages: {differing}")
        rows.append((setup, script + libraries, script))
    names = ("setup --profile minimal", "bare script", "bare script without Python libraries")
    for index, name in enumerate(names):
        seconds = statistics.median(row[index].seconds for row in rows)
        cpu_seconds = statistics.median(row[index].cpu_seconds for row in rows)
        line = f"{name}: {seconds:.0f} s, {cpu_seconds:.0f} s of CPU"
        if index:
            ratios = [row[0].seconds / row[index].seconds for row in rows]
            of_cpu = statistics.median(row[0].cpu_seconds / row[index].cpu_seconds for row in rows)
            line += f". Setup takes {statistics.median(ratios):.2f} times as long"
            line += f" ({min(ratios):.2f} to {max(ratios):.2f}), and {of_cpu:.2f} times the CPU"
        print(line)


def against_the_doctor(turns: int) -> None:
    planned = subprocess.run(
        [TOOL, "plan", "--json"], capture_output=True, check=False, timeout=600
    )
    if planned.returncode or json.loads(planned.stdout)["steps"]:
        sys.exit("error: setup has work to do here, or refuses this machine.")
    compare({"doctor": [TOOL, "doctor"], "setup --yes": [TOOL, "setup", "--yes"]}, turns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--finished", action="store_true")
    parser.add_argument(
        "turns", nargs="?", type=int, choices=range(1, 100), default=3, metavar="TURNS"
    )
    given = parser.parse_args()
    (against_the_doctor if given.finished else against_a_bare_script)(given.turns)
