"""Every stored file's reader answers bytes that no parser can take with a message."""

import pytest

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.npu import kernel
from gemma3n_setup.profiles import loader
from gemma3n_setup.provision.fleet import saved

pytestmark = pytest.mark.parametrize(
    "content",
    [b'{"x":' + b"[" * 200_000, b'{"\xff": "\xff"}', b'{"version": '],
    ids=["nested", "not-utf-8", "cut-short"],
)


def test_a_fleets_index(cli, tmp_path, content):
    (tmp_path / saved.INDEX).write_bytes(content)
    done = cli("fleet", "doctor", "--from", tmp_path)
    assert (done.status, "is damaged" in done.stderr) == (2, True)


def test_a_kernels_manifest(tmp_path, content):
    for name in kernel.FILES:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(Failure, match="is not a kernel manifest"):
        kernel.load_kernel(tmp_path)


def test_the_applied_profile(tmp_path, monkeypatch, content):
    (stored := tmp_path / paths.APPLIED_PROFILE.name).write_bytes(content)
    monkeypatch.setattr(loader, "APPLIED_PROFILE", stored)
    with pytest.raises(Failure, match="Cannot read setup's last profile"):
        loader.applied_or_named(None)
