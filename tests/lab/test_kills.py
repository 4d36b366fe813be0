"""Setup killed inside every step. One disk takes each kill in turn, and is copied after each."""

import json
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.chips import STRIX_POINT
from tests.lab.footprint import assert_undo_restores, footprint
from tests.lab.killing import MOMENTS, kill_setup
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile

pytestmark = [pytest.mark.lab, pytest.mark.slow]
TUNING = "[tuning]\ngtt = 'auto'\nnpu_power = 'performance'\nplatform_profile = 'performance'"


@pytest.fixture(scope="module")
def victim():
    with ExitStack() as stack:
        disks = [stack.enter_context(Machine(STRIX_POINT))]
        # These kernels are another GPU's, so that there is an override to set.
        arguments = f"--profile {lab_profile(disks[0], rocm='rocm-gfx1100', more=TUNING)}"
        before = footprint(disks[0])
        disks[0].hibernate()

        def killed_at(moment):
            for earlier in list(MOMENTS)[len(disks) - 1 : list(MOMENTS).index(moment) + 1]:
                machine = stack.enter_context(
                    Machine(STRIX_POINT, copy_of=disks[-1], same_boot=True)
                )
                kill_setup(machine, earlier, arguments)
                machine.hibernate()
                disks.append(machine)
            return Machine(
                STRIX_POINT, copy_of=disks[list(MOMENTS).index(moment) + 1], same_boot=True
            )

        yield SimpleNamespace(killed_at=killed_at, arguments=arguments, before=before)


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_next_run_converges_and_either_state_can_be_undone(victim, moment):
    with victim.killed_at(moment) as machine:
        assert_undo_restores(machine, victim.before)

    with victim.killed_at(moment) as machine:
        machine.tool(f"setup --yes {victim.arguments}", status=3)
        machine.reboot()
        assert machine.tool("plan")["steps"] == []
        report = machine.tool("doctor --quick")
        assert (report["verdict"], report["warnings"]) == ("configured", [])
        assert machine.ssh("ls /etc/udev/rules.d/*gemma3n* /usr/local/bin/rocminfo").stdout
        assert_undo_restores(machine, victim.before)


def test_a_transaction_is_finished_wherever_dpkg_was_killed():
    sweep = Path(__file__).with_name("guest").joinpath("cut_dpkg_short.py").read_text()
    with Machine(STRIX_POINT) as machine:
        machine.ssh("sudo apt-get update; sudo apt-get install -y strace apt-utils")
        faults = json.loads(machine.ssh("sudo PYTHONPATH=src python3 -B -", stdin=sweep).stdout)
    assert {moment: fault for moment, fault in faults.items() if fault} == {}
    for start, phase in product(("new", "file", "older", "damaged"), ("unpack", "configure")):
        assert f"{start} {phase} 5" in faults
