"""When setup may change a kernel, and when it may reboot."""

import pytest

from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.rounds import next_round
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from tests.faults import DKMS, unsigned_dkms_driver
from tests.machines import NOBLE, Synthetic, printed, ready
from tests.provision.test_planner import profile, states, variables

NEW = "7.3.4+deb13-amd64"
VARIABLES = "/sys/firmware/efi/efivars"


def on_the_old_kernel():
    return ready().without_module("6.12.9").installed_kernel(NEW)


def summary(plan, step):
    return next(one.summary for one in plan.steps if one.id == step)


def test_a_new_kernel_is_verified_before_any_reboot():
    machine = on_the_old_kernel()
    plan = machine.plan()
    assert variables(plan) == {"boot_trial_kernel": NEW, "boot_trial_loader": "grub"}
    assert not plan.can_reboot
    assert machine.on_trial(NEW).awaiting_reboot("boot_trial").plan().can_reboot

    machine.command("trial-initramfs", printed(f"/boot/initrd.img-{NEW}: FAILED"))
    assert states(machine.plan())["boot_trial"] == "needed"


def test_a_failed_boot_is_tried_again_only_on_request():
    machine = on_the_old_kernel().on_trial(NEW)
    assert states(machine.plan()) == {"kernel-boot-failed": "manual"}
    again = machine.plan(request=KernelRequest(retry=True))
    assert (states(again)["boot_trial"], again.having("manual")) == ("needed", [])
    assert (
        f"sudo update-initramfs -u -k {NEW}"
        in machine.report().first_showing("kernel-boot-failed").remedy.commands
    )


def test_retry_still_holds_for_the_boot_once_the_npu_kernel_has_had_its_turn():
    diagnosis = on_the_old_kernel().on_trial(NEW).diagnosis()
    later = next_round([diagnosis], KernelRequest(retry=True), ["npu_kernel"])
    assert "boot_trial" in later.steps


def test_an_unfit_kernel_is_explained_and_verified_again():
    machine = on_the_old_kernel().on_trial(NEW, "unfit", ["DKMS has not built zfs for it"])
    assert machine.report().first_showing("kernel-boot-failed").evidence == [
        "DKMS has not built zfs for it"
    ]
    assert states(machine.plan()) == {"boot_trial": "needed"}


def test_where_grub_cannot_boot_once_a_person_picks_the_kernel():
    plan = on_the_old_kernel().on_trial(NEW, "by-hand").plan()
    assert (states(plan)["boot_trial"], plan.can_reboot) == ("manual", False)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda m: m.listing("boot-loader", "/snap/pc-kernel/current"), "snap refresh"),
        (lambda m: m.command("disk-keys", printed("tpm2-hash-pcrs:   7+11")), "sealed"),
        (lambda m: m.command("disk-keys", printed('"pcr_ids":"7,9')), "sealed"),
        (lambda m: m.listing("boot-loader"), "require_trial"),
        (lambda m: m.file("zfs-root", "/proc/mounts", "/ zfs"), "require_trial"),
    ],
)
def test_a_kernel_that_is_not_safe_to_change_is_left_with_advice(change, advice):
    plan = change(Synthetic()).plan()
    assert (states(plan)["kernel"], "boot_trial" in states(plan)) == ("manual", False)
    assert advice in summary(plan, "kernel")


def test_a_key_that_is_sealed_to_secure_boot_alone_survives_a_new_kernel():
    machine = Synthetic().command("disk-keys", printed("tpm2-hash-pcrs:   7"))
    plan = machine.file("encrypted-disks", "/sys/class/block/dm-0/dm/uuid", "CRYPT-LUKS").plan()
    assert (states(plan)["kernel"], "passphrase" in plan.notes[0]) == ("needed", True)


def test_each_boot_loader_is_told_apart():
    machine = Synthetic().listing(
        "boot-loader", "/boot/grub/grub.cfg", "/usr/bin/bootctl", f"{VARIABLES}/LoaderEntries-4a67"
    )
    assert variables(machine.plan())["kernel_boot_loader"] == "systemd-boot"
    plan = machine.listing("boot-loader").plan(profile(kernel={"require_trial": False}))
    assert (variables(plan)["kernel_boot_loader"], "untried" in plan.notes[0]) == ("none", True)


def test_under_secure_boot_dkms_ends_at_the_console():
    machine = Synthetic(distribution=NOBLE).kernel("6.17.0").command("secure-boot", printed("1"))
    assert "module_key" not in states(machine.plan())
    assert states(machine.plan(profile(kernel={"upgrade": False})))["module_key"] == "needed"

    machine = unsigned_dkms_driver(ready(distribution=NOBLE)).awaiting_reboot("xdna")
    plan = machine.listing("boot-loader", f"{VARIABLES}/MokNew-605d").plan()
    assert ("Enroll MOK" in summary(plan, "module_key"), plan.can_reboot) == (True, False)


def test_under_secure_boot_a_kernels_own_driver_is_preferred():
    machine = unsigned_dkms_driver(ready(distribution=NOBLE)).kernel("7.0.0-34-generic", DKMS)
    assert summary(machine.plan(), "module_key").startswith("Remove the DKMS driver")


def test_steps_that_were_begun_are_repeated_though_they_look_done():
    begun = next_round([Synthetic().diagnosis()], KernelRequest(), []).begun_record
    machine = ready().file("unfinished-steps", "/var/lib/gemma3n-setup/unfinished.json", begun)
    assert list(states(machine.plan())) == [
        "repair",
        "xdna",
        "xrt",
        "vulkan",
        "memlock",
        "access",
        "guard",
    ]
    assert list(states(machine.plan("minimal"))) == ["repair"]


def test_every_package_of_a_round_is_downloaded_first():
    given = next_round([Synthetic().diagnosis()], KernelRequest(), []).variables
    installed = [
        names for key, names in given.items() if key.endswith("_packages") and "keep" not in key
    ]
    assert sorted(one["names"] for one in given["preflight_package_sets"]) == sorted(installed)


def test_a_limited_plan_keeps_only_a_step_and_its_companions():
    assert list(states(make_plan([Synthetic().diagnosis()], only=["kernel"]))) == [
        "kernel",
        "xdna",
        "boot_trial",
    ]


def test_an_update_of_ubuntus_abi_number_alone_is_a_newer_kernel():
    machine = ready(distribution=NOBLE).without_module("7.0.0-9-generic")
    machine.installed_kernel("7.0.0-100-generic")
    assert variables(machine.plan())["boot_trial_kernel"] == "7.0.0-100-generic"
    assert machine.on_trial("7.0.0-100-generic").report().root_causes == ["kernel-boot-failed"]
