"""The checks that come before a change or a reboot, on made-up files and answers."""

import json
import struct
import subprocess

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils import (
    boot_loaders,
    kernel_fitness,
    resources,
)
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal
from ansible_collections.gemma3n.setup.plugins.modules import module_key

GRUB_CONFIG = """\
submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced-id' {
\tmenuentry 'Debian, with Linux 7.3.4+deb13' --class os $menuentry_id_option 'gnulinux-7.3.4+deb13-advanced-id' {
\t\tif [ x$feature = xy ]; then search --set=root id; fi
\t\tlinux\t/boot/vmlinuz-7.3.4+deb13 root=UUID=id ro ${extra} quiet
\t\tinitrd\t/boot/initrd.img-7.3.4+deb13
\t}
\tmenuentry 'Debian, with Linux 6.12' --class os $menuentry_id_option 'gnulinux-6.12-advanced-id' {
\t\tlinux\t/boot/vmlinuz-6.12 root=UUID=id ro
\t}
}
"""


def test_the_trial_entry_is_the_kernels_own_and_reboots_on_a_panic():
    entry = boot_loaders.trial_entry(GRUB_CONFIG, "7.3.4+deb13")
    assert "ro ${extra} quiet panic=10\n\t\tinitrd" in entry
    assert ("6.12" in entry, entry.count("panic")) == (False, 1)
    with pytest.raises(HostError, match="no entry"):
        boot_loaders.trial_entry(GRUB_CONFIG, "7.3")


@pytest.mark.parametrize(
    ("former", "afterwards"), [("", ""), ("@saved", "@saved"), ("m-6.1.conf", "")]
)
def test_systemd_boot_holds_the_running_entry_and_tries_the_new_one(
    tmp_path, monkeypatch, former, afterwards
):
    calls, running = [], boot_loaders.os.uname().release
    entries = [{"id": name} for name in ("m-17.0.1.conf", "m-7.0.1.conf", f"m-{running}.conf")]
    monkeypatch.setattr(
        boot_loaders, "run", lambda *words: calls.append(words[1:]) or json.dumps(entries)
    )
    monkeypatch.setattr(boot_loaders.SystemdBoot, "VARIABLE", tmp_path / "default")
    (tmp_path / "default").write_bytes(b"\7\0\0\0" + f"{former}\0".encode("utf-16-le"))
    loader = boot_loaders.SystemdBoot(Journal(tmp_path))
    loader.hold()
    loader.boot_once("7.0.1")
    assert [call for call in calls if call[0] != "list"] == [
        ("set-default", f"m-{running}.conf"),
        ("set-oneshot", "m-7.0.1.conf"),
    ]
    assert Journal(tmp_path).record.settings[loader.DEFAULT].restore[-1] == former
    assert loader.release_commands() == [f'bootctl set-default "{afterwards}"']


@pytest.mark.parametrize(
    ("size", "length", "signed"),
    [(64, 512, True), (0, 512, False), (64, 420, False), (64, 100, False)],
)
def test_a_signature_is_a_whole_certificate_table(size, length, signed):
    image = bytearray(512)
    struct.pack_into("<I4s", image, 0x3C, 0x40, b"PE\0\0")
    struct.pack_into("<II", image, 0x40 + 168, 400, size)
    assert kernel_fitness.has_signature(bytes(image[:length])) == signed


def test_a_dkms_module_that_did_not_follow_is_named(monkeypatch):
    running = kernel_fitness.os.uname().release
    status = f"""\
zfs/2.3.2, {running}, x86_64: installed (Original modules exist)
zfs/2.3.2, 7.3.4, x86_64: built
nvidia-current/550.163.01, {running}, x86_64: installed
nvidia-current/550.163.01, 7.3.4, x86_64: installed
amdxdna/2.21, {running}, x86_64: installed
rtl8852be/1.0: added
"""
    monkeypatch.setattr(
        kernel_fitness, "attempt", lambda *_: subprocess.CompletedProcess("", 0, status)
    )
    assert list(kernel_fitness._dkms("7.3.4")) == ["DKMS has not built zfs for it"]


@pytest.mark.parametrize(
    ("batteries", "refused"),
    [
        ([("Discharging", 29, "System")], True),
        ([("Discharging", 30, "System")], False),
        ([("Charging", 5, "System")], False),
        ([("Discharging", 5, "Device")], False),
        ([("Discharging", 5, "System"), ("Not charging", 90, "System")], False),
    ],
)
def test_only_a_low_draining_system_battery_stops_setup(tmp_path, batteries, refused):
    for number, values in enumerate(batteries):
        (tmp_path / str(number)).mkdir()
        for name, value in zip(
            ("type", "status", "capacity", "scope"), ("Battery", *values), strict=True
        ):
            (tmp_path / str(number) / name).write_text(f"{value}\n")
    if refused:
        with pytest.raises(HostError, match="at 29%"):
            resources.require_power(tmp_path)
    else:
        resources.require_power(tmp_path)


def test_needs_on_one_file_system_add_up(tmp_path):
    most = resources.shutil.disk_usage(tmp_path).free * 2 // 3
    resources.require_space({tmp_path / "a": most})
    with pytest.raises(HostError, match="Not enough space"):
        resources.require_space({tmp_path / "a": most, tmp_path / "b/c": most})


@pytest.fixture
def grub(tmp_path, monkeypatch):
    """GRUB's files in a temporary folder. Its tools answer from `grub.answers`, and do nothing."""
    for name in ("CONFIG", "HOLD", "FLAVOUR", "ENTRY"):
        monkeypatch.setattr(boot_loaders.Grub, name, tmp_path / "grub.d" / name)
    loader = boot_loaders.Grub(Journal(tmp_path))
    loader.answers, loader.ran = {"--target=fs": "ext2"}, []
    loader.CONFIG.parent.mkdir()
    loader.CONFIG.write_text(GRUB_CONFIG)

    def attempt(*words):
        return subprocess.CompletedProcess(words, 0, loader.answers.get(words[1], ""))

    monkeypatch.setattr(boot_loaders, "attempt", attempt)
    monkeypatch.setattr(boot_loaders, "run", lambda *words: loader.ran.append(words[0]))
    monkeypatch.setattr(boot_loaders, "run_owed", lambda _: None)
    return loader


def test_setup_stops_if_grub_does_not_keep_the_running_kernel_first(grub):
    with pytest.raises(HostError, match="Cannot keep the boot loader's default"):
        grub.hold()


@pytest.mark.parametrize(
    ("answers", "is_armed"),
    [({}, True), ({"--target=fs": "btrfs"}, False), ({"--target=abstraction": "lvm"}, False)],
)
def test_grub_boots_a_kernel_once_only_where_it_can_forget_that(grub, answers, is_armed):
    grub.answers |= answers
    assert grub.boot_once("7.3.4+deb13") is is_armed
    assert ("grub-reboot" in grub.ran) is is_armed


def test_a_missing_image_and_a_damaged_initramfs_make_a_kernel_unfit(tmp_path, monkeypatch):
    (tmp_path / "initrd").touch()
    monkeypatch.setattr(kernel_fitness, "initramfs_of", lambda _: tmp_path / "initrd")
    monkeypatch.setattr(kernel_fitness, "initramfs_listing", lambda _: (1, "modules/0.0-none/"))
    monkeypatch.setattr(kernel_fitness.Apt, "installed", lambda _: {})
    problems = " ".join(kernel_fitness.problems_with("0.0-none"))
    assert ("vmlinuz-0.0-none is missing" in problems, "is damaged" in problems) == (True, True)


def test_the_enrolment_password_is_for_root_alone(tmp_path, monkeypatch):
    (tmp_path / "key").touch()
    monkeypatch.setattr(module_key, "KEYS", [tmp_path / "key"])
    monkeypatch.setattr(module_key, "STATE", tmp_path)
    monkeypatch.setattr(module_key, "attempt", lambda *_: subprocess.CompletedProcess("", 0, ""))
    monkeypatch.setattr(module_key, "run", lambda *_: "")
    module_key.work({}, Journal(tmp_path))
    assert (tmp_path / "enrolment-password").stat().st_mode & 0o777 == 0o600
