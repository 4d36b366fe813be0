"""What a kit holds, and what `kit check` says of it."""

import json
import os
import subprocess
from unittest import mock

import pytest
from msgspec.structs import replace

from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.module_utils.apt_sources import with_defaults
from gemma3n_setup.profiles.downloads import Replacement
from gemma3n_setup.provision.bootstrap.kit_wheels import locked
from gemma3n_setup.provision.kit.apt_mirror import AptMirror
from gemma3n_setup.provision.kit.checking import problems_in, report_on
from gemma3n_setup.provision.kit.making import order_for
from gemma3n_setup.provision.kit.manifest import File, open_kit
from gemma3n_setup.provision.kit.shelf import Shelf
from gemma3n_setup.provision.kit.wheels import Wheels, locked_for_python
from gemma3n_setup.provision.steps.supplies import Supply
from tests.documents import validator
from tests.local_server import DEAD_MIRROR
from tests.machines import NOBLE, Synthetic
from tests.small_archive import publish

INSTALLED = (
    "Package: {}\nStatus: install ok installed\nArchitecture: amd64\nVersion: 1\nDepends: {}\n\n"
)


@pytest.fixture
def _without_wheels(monkeypatch):
    monkeypatch.setattr(Wheels, "add_libraries", lambda _: None)


def debs_in(kit):
    return {
        name.rpartition("/")[2].removesuffix("_amd64.deb")
        for name in kit.manifest.files
        if name.endswith(".deb")
    }


def test_a_kit_holds_what_setup_would_choose_under_the_publishers_own_signatures(world, made):
    assert {"linux-image-7_7~bpo13+1", "python3-xrt_7~bpo13+1", "libmesa_2", "gpg_1"} <= debs_in(
        made
    )
    assert {"amdrocm-blas10.0-gfx1150_1", "libatomic1_1", "libmesa-extra_2"} <= debs_in(made)
    assert not {"python3-xrt_1", "libatomic1_99", "unwanted_1", "mesa-gl_2"} & debs_in(made)
    for file in ("InRelease", "main/binary-amd64/Packages.xz"):
        path = f"debian/dists/trixie-backports/{file}"
        assert (made.folder / "apt" / path).read_bytes() == (world.root / path).read_bytes()
    assert (made.folder / "downloads/npu2-xclbin").read_text() == "npu2-xclbin"
    assert "goes without download npu-firmware-17f0_10" in " ".join(made.manifest.notes)
    assert problems_in(made) == []
    validator("kit").validate(json.loads(made.content))


def test_a_kit_keeps_no_password(made):
    files = (path for path in made.folder.rglob("*") if path.is_file())
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("python", "ansible"), [("3.11", "2.19"), ("3.12", "2.21"), ("3.14", "2.22")]
)
def test_markers_are_evaluated_for_the_targets_python(python, ansible):
    chosen = locked_for_python(locked("requirements.txt"), python)
    (core,) = (line for line in chosen if line.startswith("ansible-core"))
    assert core.startswith(f"ansible-core=={ansible}.")
    assert all("--hash=sha256:" in line and not line.startswith("colorama") for line in chosen)


def test_the_kits_own_launcher_needs_no_index_and_no_modes(kit, place):
    (kit.folder / "gemma3n-setup").chmod(0o644)
    cut_off = {
        "XDG_CACHE_HOME": str(place / "cache"),
        "PIP_INDEX_URL": DEAD_MIRROR,
        "PIP_FIND_LINKS": DEAD_MIRROR,
    }
    planning = ["plan", "--kit", kit.folder, "--from", "example:strix-point-fresh", "--json"]
    command = ["sh", kit.folder / "gemma3n-setup", *planning]
    done = subprocess.run(
        command, env=os.environ | cut_off, capture_output=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "Everything comes from the kit" in " ".join(json.loads(done.stdout)["notes"])
    assert problems_in(kit) == []


@pytest.mark.usefixtures("_without_wheels")
def test_a_kit_that_was_cut_short_is_finished_without_fetching_again(world, place):
    gone = Replacement(f"{DEAD_MIRROR}/x", world.profile.downloads["npu2-xclbin"].sha256)
    failing = replace(world.profile, downloads=world.profile.downloads | {"npu2-xclbin": gone})
    with pytest.raises(Failure, match="cannot do without all of: download npu2-xclbin"):
        world.make(place / "kit", failing)
    with pytest.raises(BadInput, match="not finished"):
        open_kit(place / "kit")
    fetched = {path: path.stat().st_mtime_ns for path in place.rglob("*.deb")}
    (place / "kit/downloads/llama-cpp").write_text("spoilt")
    (place / "kit/downloads/stale").write_text("of an earlier profile")

    assert problems_in(world.make(place / "kit")) == []
    assert fetched
    assert {path: path.stat().st_mtime_ns for path in fetched} == fetched


@pytest.mark.usefixtures("_without_wheels")
def test_a_targets_own_packages_bring_the_upgrades_that_they_force(world, place):
    (status := place / "status").write_text(
        INSTALLED.format("libmesa", "") + INSTALLED.format("mesa-gl", "libmesa (= 1)")
    )
    assert "mesa-gl_2" in debs_in(world.make(place / "kit", statuses=[status]))


def test_apt_is_asked_each_thing_once_and_again_after_a_new_repository(world, place):
    apt = AptMirror(Shelf(place / "kit"), place)
    debian = order_for({"desk": Synthetic().diagnosis()}).distribution
    apt.add_distribution(debian, {"Debian": f"file:{world.root}/debian"}, {})
    amd = world.profile.repositories["amd-rocm"]
    third_party = with_defaults(
        {"name": "amd", "suite": "stable", "components": ["main"], "allow": ["libatomic1"]}
        | {"uri": amd.uri, "key_url": amd.key_url, "fingerprint": amd.fingerprint},
        [],
    )
    apt.resolve_ahead([Supply("packages", ("libatomic1",))])
    with mock.patch("gemma3n_setup.provision.kit.apt_mirror.attempt", side_effect=AssertionError):
        apt.add_packages(["libatomic1"], {})
    apt.add_packages(["libatomic1"], third_party)
    assert {path.name for path in place.rglob("libatomic1_*.deb")} == {
        "libatomic1_1_amd64.deb",
        "libatomic1_99_amd64.deb",
    }


def test_a_mirror_that_the_distribution_has_not_signed_is_refused(world, place):
    for suite in ("trixie", "trixie-updates", "trixie-backports"):
        publish(place / "mirror", suite, {"python3=3.13": ""}, world.amds)
    with pytest.raises(Failure, match="not signed"):
        world.make(place / "kit", mirror=f"file:{place}/mirror")


def test_a_folder_with_other_files_is_left_alone(world, place):
    (place / "src").mkdir()
    (place / "src/mine.c").write_text("mine")
    with pytest.raises(BadInput, match="holds other files"):
        world.make(place)
    assert [path.name for path in place.rglob("*")] == ["src", "mine.c"]


def test_one_kit_is_for_one_release_with_apt():
    with pytest.raises(BadInput, match=r"Debian 13 and Ubuntu 24\.04"):
        order_for({"a": Synthetic().diagnosis(), "b": Synthetic(distribution=NOBLE).diagnosis()})
    with pytest.raises(Failure, match=r"for b\. A kit is only for Debian, Ubuntu.*This is Fedora"):
        order_for({"b": Synthetic().os("fedora", "44", "Fedora 44").diagnosis()})


def test_each_changed_missing_or_foreign_file_is_named_before_anything_is_installed(cli, kit):
    (kit.folder / "downloads/llama-cpp").write_text("llama-cpq")
    (kit.folder / "downloads/npu2-xclbin").unlink()
    (kit.folder / "downloads/npu2-instructions").unlink()
    os.mkfifo(kit.folder / "downloads/npu2-instructions")
    (kit.folder / "apt/\x1b[2J").symlink_to("/etc")
    checked = cli("kit", "check", kit.folder, "--json")
    assert checked.status == 1
    assert {one["file"]: one["state"] for one in checked.json["problems"]} == {
        "apt/\x1b[2J": "foreign",
        "downloads/llama-cpp": "changed",
        "downloads/npu2-instructions": "changed",
        "downloads/npu2-xclbin": "missing",
    }
    planned = cli("plan", "--kit", kit.folder, "--from", "example:strix-point-fresh")
    assert (planned.status, planned.stdout) == (1, "")
    assert "foreign: apt/\\x1b[2J\n  changed: downloads/llama-cpp" in planned.stderr


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2, "files": 0}, "from a newer gemma3n-setup"),
        ({"format": "other"}, "not the manifest"),
        *(
            ({"files": {name: {"size": 1, "sha256": "0" * 64}}}, "cannot be a file of a kit")
            for name in ("apt/../../etc/passwd", "/etc/passwd", "apt-state/apt.conf", "apt//x")
        ),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(made, tmp_path, change, complaint):
    (tmp_path / "kit.json").write_text(json.dumps(json.loads(made.content) | change))
    with pytest.raises(BadInput, match=complaint):
        open_kit(tmp_path)


def test_a_file_too_large_for_fat32_is_named(kit):
    kit.manifest.files |= {
        "models/fits": File((4 << 30) - 1, "0" * 64),
        "models/large": File(4 << 30, "0" * 64),
    }
    (warning,) = (note for note in report_on(kit, []).notes if "FAT32" in note)
    assert warning.startswith("models/large ")
