import errno

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemma3n_setup.checks.snapshot import Reading
from tests.chips import CHIPS, PHOENIX, STRIX_HALO, STRIX_POINT
from tests.machines import DISTRIBUTIONS, Synthetic, printed, ready


def status_of(report, check):
    return next(one.status for one in report.checks if one.id == check)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("chip", CHIPS, ids=lambda chip: chip.name)
def test_a_ready_machine_passes_every_check(chip, distribution):
    report = ready(chip, distribution).report()
    assert report.verdict == "ready"
    idle = {c.summary for c in report.checks if c.status != "pass"}
    assert idle == {"not installed", "nothing to read back", "the profile asks for none"}


@pytest.mark.parametrize(
    ("chip", "npu", "igpu"),
    [
        (PHOENIX, ("Phoenix", 4, 5, 20), ("gfx1103", 12)),
        (STRIX_POINT, ("Strix Point", 4, 8, 32), ("gfx1150", 16)),
        (STRIX_HALO, ("Strix Halo", 4, 8, 32), ("gfx1151", 40)),
    ],
)
def test_hardware_is_described(chip, npu, igpu):
    found = ready(chip).report().hardware
    assert (found.npu.family, found.npu.rows, found.npu.columns, found.npu.compute_tiles) == npu
    assert (found.igpu.gfx, found.igpu.compute_units) == igpu


def test_topology_is_never_guessed_from_the_chip():
    npu = Synthetic().report().hardware.npu
    assert (npu.family, npu.columns, npu.compute_tiles) == ("Strix Point", None, None)


def test_a_fresh_machine_has_one_root_cause_that_blocks_the_npu_chain():
    report = Synthetic().report()
    assert (report.root_causes, report.warnings) == (["kernel-too-old"], [])
    blocked = {check.id for check in report.checks if check.blocked_by == "kernel"}
    assert {"driver", "memlock", "xrt", "pyxrt", "smoke"} <= blocked


def test_no_hardware_gives_no_advice_to_install():
    machine = Synthetic().command("cpuinfo", printed("model name\t: Intel(R) Core(TM) i7"))
    machine.evidence.pci.clear()
    report = machine.report()
    assert (report.root_causes, report.warnings) == (["no-ryzen-ai-hardware"], [])
    assert b"install" not in msgspec.json.encode(report).lower()


def test_without_an_npu_kernel_the_verdict_is_configured():
    assert ready().smoke(prefill="not-run").report().verdict == "configured"


def test_stages_on_the_cpu_never_make_a_machine_ready():
    machine = ready()
    machine.snapshot.smoke.stages[0].device = "cpu"
    assert machine.report().verdict == "configured"


def test_what_was_not_read_is_unknown():
    machine = ready()
    machine.evidence.session = None
    del machine.commands["pyxrt"]
    report = machine.report()
    assert (status_of(report, "memlock"), status_of(report, "pyxrt")) == ("unknown", "unknown")


def test_a_device_that_answers_outranks_signs_of_a_virtual_machine():
    assert ready().command("cpuinfo", printed("hypervisor")).report().verdict == "ready"


@pytest.mark.parametrize(
    ("release", "command"),
    [
        (("debian", "13", "Debian 13"), "trixie-backports"),
        (("linuxmint", "22", "Mint 22", "ubuntu debian", "UBUNTU_CODENAME=noble"), "hwe-24.04"),
        (("cachyos", "", "CachyOS", "arch"), "pacman"),
    ],
)
def test_the_remedy_is_this_distributions(release, command):
    assert (
        command
        in Synthetic().os(*release).report().first_showing("kernel-too-old").remedy.commands[0]
    )


@pytest.mark.parametrize(
    "release",
    [
        ("debian", "12", "Debian 12"),
        ("linuxmint", "21", "Mint 21", "ubuntu debian", "UBUNTU_CODENAME=jammy"),
    ],
)
def test_an_older_release_is_not_sent_to_a_newer_ones_kernel(release):
    report = Synthetic().os(*release).report()
    assert report.first_showing("kernel-too-old").remedy.commands == []


def test_a_user_name_stays_one_word_in_a_command():
    machine = ready().groups().open_fails(errno.EACCES)
    machine.evidence.user.name = "a; reboot"
    remedy = machine.report().first_showing("render-group-missing").remedy
    assert remedy.commands == ["sudo usermod -aG render,video 'a; reboot'"]


@pytest.mark.parametrize(
    ("lines", "is_enough"),
    [
        (["* - memlock unlimited", "user - memlock 8192", "* - memlock unlimited"], False),
        (["@render soft memlock unlimited", "@render hard memlock -1", "* - memlock 8192"], True),
        (["* hard memlock unlimited"], False),
        (["* soft memlock unlimited", "* hard memlock 8192"], False),
        (["@audio - memlock unlimited"], False),
    ],
)
def test_limits_are_read_as_pam_reads_them(lines, is_enough):
    machine = ready().memlock(8 << 20).limits().limits(*lines, name="10-own.conf")
    expected = "memlock-not-inherited" if is_enough else "memlock-too-low"
    assert machine.report().root_causes == [expected]


def test_an_index_copied_under_another_name_is_not_a_kernel():
    machine = ready(PHOENIX).rocm("gfx1100")
    fake = msgspec.structs.replace(machine.listings["rocblas-kernels"][0])
    fake.path = fake.path.replace("gfx1100", "gfx1103")
    machine.listings["rocblas-kernels"].append(fake)
    assert machine.report().warnings == ["hsa-override-missing"]


@given(st.data(), st.text(max_size=30))
def test_garbled_evidence_never_crashes_the_doctor_or_the_planner(data, garbage):
    machine = ready()
    name = data.draw(
        st.sampled_from(sorted({*machine.files, *machine.listings, *machine.commands}))
    )
    if name in machine.files:
        machine.files[name] = [Reading(garbage, {1: garbage})]
    elif name in machine.listings:
        machine.listing(name, garbage)
    else:
        machine.command(name, printed(garbage))
    assert machine.report().verdict in ("ready", "configured", "not-ready")
    assert machine.plan().profile == "default"
