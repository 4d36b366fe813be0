"""A Debian in miniature, a third party, and one kit that is made from them."""

import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from msgspec.structs import replace

from gemma3n_setup.common.paths import SYSTEM_PYTHON
from gemma3n_setup.profiles.archives import archives
from gemma3n_setup.profiles.downloads import Replacement
from gemma3n_setup.profiles.profile import Mirror, NpuKernelChoice, Profile
from gemma3n_setup.provision.kit.making import Maker, make_kit, order_for
from gemma3n_setup.provision.kit.manifest import open_kit
from tests.local_server import serving
from tests.machines import Synthetic
from tests.small_archive import publish, signer

PLAIN = ("mokutil", "libvulkan1", "vulkan-tools", "gpg", "ca-certificates", "libatomic1")
BACKPORTED = ("firmware-amd-graphics", "libxrt-npu2", "libxrt-utils", "libxrt-utils-npu")
DOWNLOADS = ("llama-cpp", "npu2-xclbin", "npu2-instructions")


def debian(folder, key):
    asking = [SYSTEM_PYTHON, "-c", "import platform; print(platform.python_version())"]
    python = subprocess.check_output(asking, text=True, timeout=60).strip()
    stable = {f"{name}=1": "" for name in (*PLAIN, "libquadmath0", "python3-xrt", "unwanted")}
    stable |= {f"python3={python}": "", f"libc6={platform.libc_ver()[1]}": ""}
    stable |= {
        "mesa-vulkan-drivers=2": "libmesa (= 2)",
        "libmesa=2": "",
        "mesa-gl=2": "libmesa (= 2)",
        "libmesa-extra=2": "libmesa (= 2)\nSource: libmesa",
    }
    backports = {f"{name}=7~bpo13+1": "" for name in (*BACKPORTED, "python3-xrt", "linux-image-7")}
    backports["linux-image-amd64=7~bpo13+1"] = "linux-image-7"
    publish(folder, "trixie", stable, key)
    publish(folder, "trixie-updates", {"other=1": ""}, key)
    publish(folder, "trixie-backports", backports, key, "Debian Backports", "NotAutomatic: yes\n")


@pytest.fixture(scope="session")
def world():
    if not all(map(shutil.which, ("apt-get", "gpg"))):
        pytest.skip("making a kit needs apt and gpg")
    with tempfile.TemporaryDirectory() as name, mock.patch.dict(archives()):
        (root := Path(name)).chmod(0o755)  # for _apt
        with signer(root / "ours") as ours, signer(root / "amds") as amds, serving(root) as public:
            debian(root / "debian", ours)
            rocm = {"amdrocm-blas10.0-gfx1150=1": "", "libatomic1=99": ""}
            publish(root / "amd", "stable", rocm, amds, "AMD")
            archives()["debian"] = replace(archives()["debian"], keyring=str(ours.keyring))
            address = public.replace("//", "//ada:hunter2@")
            for download in DOWNLOADS:
                (root / download).write_text(download)
            profile = Profile(
                runtime="upstream",
                npu_kernel=NpuKernelChoice(route="ready-made"),
                repositories={
                    "amd-rocm": Mirror(f"{address}/amd", f"{address}/amds.gpg", amds.fingerprint)
                },
                downloads={
                    one: Replacement(f"{address}/{one}", hashlib.sha256(one.encode()).hexdigest())
                    for one in DOWNLOADS
                },
            )

            def make(folder, profile=profile, mirror=f"{address}/debian", **more):
                order = order_for({"desk": Synthetic().diagnosis(profile)})
                with mock.patch.dict(os.environ):  # it takes on the profile's network settings
                    return make_kit(order, folder, Maker(print, print, mirror, **more))

            yield SimpleNamespace(root=root, profile=profile, make=make, ours=ours, amds=amds)


@pytest.fixture(scope="session")
def made(world):
    return world.make(world.root / "kit")


@pytest.fixture
def place(world):
    """A folder that _apt can read."""
    with tempfile.TemporaryDirectory(dir=world.root) as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def kit(made, place):
    """A copy of the kit, which the test may change."""
    return open_kit(shutil.copytree(made.folder, place / "kit"))
