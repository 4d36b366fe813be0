"""Unpacking FastFlowLM's release, and fetching its models by the hashes in it."""

import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.profiles.downloads import Replacement
from gemma3n_setup.provision.installers import fastflowlm, npu_model
from tests.fastflowlm import release
from tests.local_server import serving

STARTER = Path(__file__).parents[2] / "playbooks/roles/fastflowlm/files/flm"
TAG = "gemma3:1b"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "xrt").mkdir()
    (tmp_path / "xrt/libxrt_core.so.2.25").touch()
    (tmp_path / "xrt/libxrt_core.so.2").symlink_to("libxrt_core.so.2.25")
    return release.lay_out(tmp_path / "source", tmp_path / "xrt")


def offer(source):
    archive = source.with_name("flm.tar.gz")
    return {"fastflowlm": Replacement(f"file:{archive}", release.pack(source, archive))}


@pytest.fixture
def installed(source, home, tmp_path, monkeypatch):
    fastflowlm.install(offer(source), folder := tmp_path / "opt/fastflowlm")
    monkeypatch.setenv("GEMMA3N_FLM", str(folder / "flm"))
    with serving(release.fill_hub(tmp_path / "hub")) as address:
        monkeypatch.setenv("HF_ENDPOINT", address)
        yield folder


def test_the_release_is_unpacked_with_the_links_that_no_user_could_make(source, tmp_path):
    (source / "flm-real").chmod(0o6777)
    (source / "xclbins").chmod(0o700)
    offered, folder = offer(source), tmp_path / "opt/fastflowlm"
    fastflowlm.install(offered, folder)
    assert (
        folder / "lib/x86_64-linux-gnu/libxrt_core.so.2"
    ).resolve().name == "libxrt_core.so.2.25"
    modes = {path.stat().st_mode & 0o7777 for path in (folder, *folder.rglob("*"))}
    assert (modes, (folder / "LICENSE_BINARY.txt").exists()) == ({0o755, 0o644}, True)
    assert (fastflowlm.is_installed(offered, folder), fastflowlm.is_installed({}, folder)) == (
        True,
        False,
    )


def test_a_replaced_release_is_refused_and_the_old_one_stays(installed, source):
    changed = {"fastflowlm": Replacement(offer(source)["fastflowlm"].address, "0" * 64)}
    with pytest.raises(Failure, match=r"can replace a release.*\[downloads.fastflowlm\]"):
        fastflowlm.install(changed, installed)
    (source / "model_info.json").unlink()
    with pytest.raises(Failure, match=r"no model_info\.json"):
        fastflowlm.install(offer(source), installed)
    assert (installed / "model_info.json").exists()


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as packed:
        packed.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    (tmp_path / "in").mkdir()
    with pytest.raises(Failure):
        fastflowlm._unpack(tmp_path / "a.tar", tmp_path / "in")
    assert not (tmp_path / "outside").exists()


def test_flm_on_the_path_never_loads_a_library_from_the_working_folder(installed):
    (installed / "flm-real").write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"')
    script = STARTER.read_text().replace("/opt/gemma3n-setup/fastflowlm", str(installed))
    bare = {"PATH": os.environ["PATH"]}
    searched = subprocess.check_output(["sh", "-c", script], env=bare, text=True, timeout=60)
    assert set(searched.strip().split(":")) == {
        f"{installed}/lib",
        f"{installed}/lib/x86_64-linux-gnu",
    }


def test_a_model_comes_from_its_branch_and_a_stale_file_is_replaced(installed, home):
    release.put_model(home / ".config/flm", TAG)
    weights = home / ".config/flm/models/Gemma3-1B-NPU2/model.q4nx"
    weights.write_bytes(b"older")
    (weights.parent / "config.json").unlink()
    assert not npu_model.is_present(TAG)
    npu_model.obtain(TAG, installed)
    assert (npu_model.is_present(TAG), weights.read_bytes()) == (True, release.FILES["model.q4nx"])


@pytest.mark.parametrize("name", release.FILES)
def test_a_file_that_differs_from_the_releases_hash_is_refused(installed, tmp_path, name):
    (file,) = tmp_path.glob(f"hub/*/Gemma3-1B-NPU2/*/*/{name}")
    file.write_bytes(file.read_bytes().replace(b"1", b"2"))
    with pytest.raises(Failure, match=f"{name}.*does not match its pinned"):
        npu_model.obtain(TAG, installed)
    assert not npu_model.is_present(TAG)


def test_a_model_that_the_release_does_not_pin_is_refused(installed):
    with pytest.raises(Failure, match="Its Gemma models are: gemma4-it:e2b, gemma3:1b"):
        npu_model.obtain("gemma3n:e2b", installed)
    (installed / "model_info.json").write_text(json.dumps({TAG: []}))
    with pytest.raises(Failure, match=r"no hash for config\.json"):
        npu_model.obtain(TAG, installed)


def test_a_users_own_flm_fetches_for_itself(base, tmp_path):
    with pytest.raises(Failure, match="flm pull gemma3:1b failed"):
        npu_model.obtain(TAG, tmp_path / "nothing of ours")
    assert (base / "downloaded").read_text() == TAG
