"""A stranger's first minutes, as an ordinary user of a bare Debian 13 with Python 3.13."""

import json

import pytest

from tests.chips import STRIX_POINT
from tests.installing import ROUTES, script_for
from tests.lab.machine import Machine

pytestmark = [pytest.mark.lab, pytest.mark.slow]
# Sends Ctrl-C once the command has begun to fill a folder, and prints its exit status.
INTERRUPT = """
python3 - <<'END'
import glob, os, signal, subprocess, time
child = subprocess.Popen({command!r}.split(), preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
while not glob.glob(os.path.expanduser({pattern!r})) and child.poll() is None:
    time.sleep(0.05)
child.send_signal(signal.SIGINT)
print(child.wait(20))
END
"""


@pytest.fixture(scope="module")
def bare():
    with Machine(STRIX_POINT) as machine:
        yield machine


def test_each_obstacle_is_named_and_the_next_try_works(bare):
    bare.ssh("sudo apt-get -qq update; sudo apt-get purge -y python3-venv 'python3.*-venv'")
    assert (
        "sudo apt install python3.13-venv" in bare.ssh("./gemma3n-setup doctor", check=False).stderr
    )
    bare.ssh("sudo apt-get install -y python3-venv")

    def offline(command):
        bare.has_firewall = True
        bare.reboot()
        done = bare.ssh(command, check=False)
        bare.has_firewall = False
        bare.reboot()
        assert "Traceback" not in done.stderr
        return done

    def interrupted(command, pattern):
        done = bare.ssh(INTERRUPT.format(command=command, pattern=pattern))
        assert "Traceback" not in done.stderr
        assert bare.ssh("pgrep -f 'pi[p] (install|download)'", check=False).stdout == ""
        return done.stdout.strip()

    assert "cannot be reached" in offline("./gemma3n-setup doctor").stderr
    bare.ssh("rm -r ~/.cache/gemma3n-setup")
    half_built = "~/.cache/gemma3n-setup/.env-*.partial/new/lib/*/site-packages/pip/__pycache__"
    assert interrupted("./gemma3n-setup doctor", half_built) == "130"
    assert bare.tool("doctor", status=1)["root_causes"][0] == "kernel-too-old"

    smoke = "./gemma3n-setup smoke --cpu --yes"
    done = offline(f"./gemma3n-setup doctor || {smoke}")
    assert ("NOT READY" in done.stdout, "Check the network" in done.stderr) == (True, True)
    assert interrupted(smoke, "~/.cache/gemma3n-setup/.llama*.downloads/*.conda") == "130"
    assert "Passed on the CPU" in bare.ssh(f"LC_ALL=en_US.ISO-8859-1 {smoke}").stdout
    assert bare.ssh("find ~/.cache/gemma3n-setup -name '*.conda*'").stdout == ""


@pytest.mark.parametrize("route", ROUTES)
def test_each_way_of_installing_works_outside_the_clone(bare, route):
    bare.ssh("command -v git || { sudo apt-get -qq update; sudo apt-get install -y git; }")
    smoke, doctor = map(
        json.loads, bare.ssh(script_for(route, "$PWD", "~/work"), timeout=1800).stdout.splitlines()
    )
    assert {stage["status"] for stage in smoke["stages"]} == {"pass"}
    assert doctor["hardware"]["npu"]["family"] == "Strix Point"
