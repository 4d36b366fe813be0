"""What root takes from a kit, and what it refuses."""

import json
import shutil
import subprocess
import sys
import zipfile
from io import BytesIO

import pytest
from msgspec.structs import replace

from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.common.kit_layout import KIT_VARIABLE
from gemma3n_setup.inference.models import cache, hub
from gemma3n_setup.module_utils import apt_kit
from gemma3n_setup.module_utils.apt import Apt
from gemma3n_setup.module_utils.host import HostError
from gemma3n_setup.module_utils.package_manager import Request
from gemma3n_setup.profiles.fetching import fetch_pinned
from gemma3n_setup.profiles.models import catalogue, hub_name
from gemma3n_setup.profiles.profile import ModelChoice
from gemma3n_setup.provision.ansible import kit_action
from gemma3n_setup.provision.ansible.failures import explain_failure
from gemma3n_setup.provision.bootstrap.kit_wheels import copy_locked_wheels, locked
from gemma3n_setup.provision.kit import intake
from gemma3n_setup.provision.kit.fitting import hold_to_kit
from gemma3n_setup.provision.kit.wheels import Wheels
from gemma3n_setup.provision.local.kit_copy import take_kit
from gemma3n_setup.provision.local.request import KitRequest
from tests.chips import PHOENIX
from tests.machines import NOBLE, Synthetic
from tests.small_archive import publish


@pytest.fixture
def taken(kit, place, monkeypatch):
    """Root's copy of the kit, in use."""
    take_kit(KitRequest(str(kit.folder), kit.fingerprint), place / "copy")
    monkeypatch.setenv(KIT_VARIABLE, str(place / "copy"))
    return place / "copy"


def download(name, folder):
    command = ["apt-get", *apt_kit.options(), "download", name]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=60, check=False
    )


def rocm_of(world):
    (step,) = (one for one in Synthetic().plan(world.profile).steps if one.id == "rocm")
    return step.variables["rocm_repository"]


def test_apt_sees_the_kit_and_nothing_else(world, taken, place):
    apt_kit.add_third_party(rocm_of(world))
    assert [*Apt().simulate(Request(["linux-image-amd64"], True, "trixie-backports"))] == [
        "linux-image-7",
        "linux-image-amd64",
    ]
    assert download("amdrocm-blas10.0-gfx1150", place).returncode == 0
    policy = subprocess.check_output(
        ["apt-cache", *apt_kit.options(), "policy"], text=True, timeout=60
    )
    assert "http" not in policy
    assert f" 50 file:{taken}/apt/amd-rocm" in policy
    lacking = download("unwanted", place).stderr.replace(str(taken), "/opt/gemma3n-setup/kit")
    assert "--installed" in explain_failure("Check", lacking).next_step


def test_a_package_that_its_publisher_has_not_signed_for_is_refused(taken, place):
    (taken / "apt/debian/pool/libmesa_2_amd64.deb").write_text("libmesa=3")
    assert "Hash Sum mismatch" in download("libmesa", place).stderr


def test_the_distributions_lists_need_the_machines_own_key(world, taken):
    publish(taken / "apt/debian", "trixie", {"libmesa=3": ""}, world.amds)
    with pytest.raises(HostError, match="not signed"):
        apt_kit.options()


def test_lists_that_are_signed_for_another_release_are_refused(world, taken):
    publish(taken / "apt/debian", "sid", {"libmesa=3": ""}, world.ours)
    dists = taken / "apt/debian/dists"
    shutil.copytree(dists / "sid", dists / "trixie", dirs_exist_ok=True)
    with pytest.raises(HostError, match="Conflicting distribution"):
        apt_kit.options()


def test_a_third_partys_key_needs_the_pinned_fingerprint(world, taken):
    publish(taken / "apt/amd-rocm", "stable", {"amdrocm-x=1": ""}, world.ours, "AMD")
    shutil.copy(world.ours.keyring, taken / "apt/amd-rocm/key.gpg")
    with pytest.raises(HostError, match="does not have the pinned fingerprint"):
        apt_kit.add_third_party(rocm_of(world))


def test_a_download_comes_only_from_the_kit_and_is_held_to_its_pin(world, taken, place):
    assert (
        fetch_pinned("llama-cpp", world.profile.downloads, place / "a").read_text() == "llama-cpp"
    )
    (taken / "downloads/llama-cpp").write_text("other")  # while the profile's address still answers
    with pytest.raises(Failure, match="a local folder: the file does not match"):
        fetch_pinned("llama-cpp", world.profile.downloads, place / "b")


def test_a_file_that_changes_after_the_check_never_reaches_roots_copy(kit, place):
    (kit.folder / "downloads/llama-cpp").write_text("llama-cpq")
    with pytest.raises(Failure, match="downloads/llama-cpp is not as its manifest says"):
        take_kit(KitRequest(str(kit.folder), kit.fingerprint), place / "copy")
    assert not (place / "copy/downloads/llama-cpp").exists()


def test_after_a_reboot_the_kit_may_be_gone_unless_the_copy_is_too(kit, taken):
    request = KitRequest(str(kit.folder), kit.fingerprint)
    shutil.rmtree(kit.folder)
    take_kit(request, taken)
    assert (taken / "downloads/llama-cpp").stat().st_mode & 0o777 == 0o644
    shutil.rmtree(taken)
    with pytest.raises(Failure, match=f"The kit is gone.*Put it back in {kit.folder}"):
        take_kit(request, taken)


def test_a_wheel_that_is_not_in_the_lock_is_never_run(tmp_path):
    wheels = tmp_path / "wheels" / "python{}.{}".format(*sys.version_info)
    wheels.mkdir(parents=True)
    (wheels / "pip-1-py3-none-any.whl").write_text("not pip")
    (tmp_path / "lock").write_text(locked("requirements.txt"))
    with pytest.raises(Failure, match=r"pip-1-py3-none-any\.whl is not in the tool's lock"):
        copy_locked_wheels(wheels.parent, tmp_path / "lock", tmp_path)
    wheels.rename(wheels.with_name("python3.99"))
    with pytest.raises(Failure, match=r"The kit is for Python 3\.99"):
        copy_locked_wheels(wheels.parent, tmp_path / "lock", tmp_path)


def test_a_kit_cannot_bring_its_own_pins(made):
    with pytest.raises(BadInput, match=r"llama-cpp.*amd-rocm, and a kit cannot vouch"):
        made.own_profile()


@pytest.mark.parametrize(
    ("machine", "changes", "refusal"),
    [
        (Synthetic(), {}, None),
        (Synthetic(distribution=NOBLE), {}, "is for Debian 13, and this machine has Ubuntu 24.04"),
        (Synthetic(PHOENIX), {}, "is for Strix Point with gfx1150, and this machine has Phoenix"),
        (Synthetic().os("fedora", "44", "Fedora 44"), {}, "only for Debian, Ubuntu"),
        (Synthetic().package("linux-headers-amd64"), {}, "lacks: package linux-headers-amd64."),
        (Synthetic(), {"model": ModelChoice("E4B")}, "lacks: model E4B."),
        (Synthetic(), {"downloads": {}}, "lacks: download llama-cpp"),
    ],
)
def test_a_kit_for_something_else_is_refused(world, made, machine, changes, refusal):
    profile = replace(world.profile, **changes)
    hold_to_kit(plan := machine.plan(profile), machine.diagnosis(profile), made.manifest)
    assert refusal in plan.refusal if refusal else plan.refusal is None
    assert bool(plan.steps) == (refusal is None)


def test_a_kit_of_another_copy_of_the_tool_is_refused(world, made):
    plan, diagnosis = Synthetic().plan(world.profile), Synthetic().diagnosis(world.profile)
    hold_to_kit(plan, diagnosis, replace(made.manifest, tool_digest="0" * 64))
    assert "Run the kit's own gemma3n-setup" in plan.refusal


def test_a_model_travels_from_cache_to_cache_and_is_held_to_its_pin(world, place, monkeypatch):
    def use_cache(name):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(place / name))

    parts = [f"Q8_0/m-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2)]
    for file in (*parts, "mmproj-F16.gguf", "m-Q2_K.gguf"):
        path = place / "here/models--ada--m/snapshots" / ("c" * 40) / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(file)
    use_cache("here")
    monkeypatch.setattr(Wheels, "add_libraries", lambda _: None)
    kit = world.make(place / "kit", replace(world.profile, model=ModelChoice("ada/m:Q8_0")))
    assert not any("Q2_K" in name for name in kit.manifest.files)

    use_cache("there")
    monkeypatch.setenv(KIT_VARIABLE, str(kit.folder))
    name = hub_name("ada/m:Q8_0")
    assert len(hub.pull(name, gguf_only=True)) == 3
    assert (cache.find(name).read_text(), cache.find_encoder(name).name) == (
        parts[0],
        "mmproj-F16.gguf",
    )

    pinned, known = hub_name("E2B"), catalogue().sizes["E2B"]
    forged = kit.folder / f"models/models--{known.repository.replace('/', '--')}/snapshots"
    (forged / known.revision).mkdir(parents=True)
    (forged / known.revision / pinned.file).write_text("forged")
    with pytest.raises(Failure, match="does not match the pinned SHA-256"):
        hub.pull(pinned, gguf_only=True)
    assert cache.find(pinned) is None


def test_a_host_is_sent_only_what_it_lacks_in_pieces(kit, place, monkeypatch, capsys):
    sent = []

    class Host:
        check_mode = False

        def call(self, archive, _module, function, *arguments):
            (place / "sent.zip").write_bytes(archive)
            sent.extend(
                name
                for name in zipfile.ZipFile(BytesIO(archive)).namelist()
                if name.startswith(intake.PIECES)
            )
            with monkeypatch.context() as patch:
                patch.setattr(sys, "path", [str(place / "sent.zip"), *sys.path])
                getattr(intake, function)(*arguments)
            return capsys.readouterr().out

    monkeypatch.setattr(
        intake,
        "_intake_for",
        lambda archive: intake.Intake(json.loads(archive.read(intake.WANTED)), place / "copy"),
    )
    monkeypatch.setattr(kit_action, "BATCH_BYTES", 8 << 20)
    kit_action.use_kit(Host(), {"folder": kit.folder, "state": "present"})
    assert any(not name.startswith(f"{intake.PIECES}0/") for name in sent)
    assert all(
        (place / "copy" / name).read_bytes() == (kit.folder / name).read_bytes()
        for name in kit.supplies
    )

    sent.clear()
    (place / "copy/downloads/llama-cpp").write_text("spoilt")
    kit_action.use_kit(Host(), {"folder": kit.folder, "state": "present"})
    assert sent == [f"{intake.PIECES}0/downloads/llama-cpp"]
