"""Makes a stand-in for upstream's llama.cpp archive from Debian unstable's build.

Upstream packs its programs and libraries flat, in one folder named for the build
(.github/workflows/release.yml). Debian's build needs unstable's C library, so that comes too, and
each program is a script that starts the real one through unstable's loader.
"""

import hashlib
import tarfile
import tempfile
from pathlib import Path

from gemma3n_setup.common.files import building, staged_file
from gemma3n_setup.profiles.downloads import Replacement
from gemma3n_setup.profiles.profile import Profile
from tests import debian_unstable

PACKAGES = ("llama.cpp-tools", "llama.cpp-tools-extra", "libggml0-backend-vulkan")
PROGRAMS = ("llama-server", "llama-quantize", "llama-imatrix", "llama-bench")
TOP_FOLDER = "llama-b11669"
# Upstream leaves Vulkan's loader to the machine.
LEFT_OUT = "libvulkan.so.1"
# A Vulkan driver may ask for these, and they have to match the C library.
REST_OF_GLIBC = ("libdl.so.2", "libpthread.so.0", "librt.so.1")


def stand_in_archive():
    """Return the archive, which is made again only when its recipe changes."""
    archive = debian_unstable.cached_path("llama-{}.tar.gz", __file__)
    with building(archive):
        if not archive.exists():
            with tempfile.TemporaryDirectory() as work, staged_file(archive) as partial:
                root = debian_unstable.unpack(Path(work), PACKAGES)
                flat = _lay_out_flat(root, Path(work, TOP_FOLDER))
                with tarfile.open(partial, "w:gz", compresslevel=1) as packed:
                    packed.add(flat, TOP_FOLDER)
    return archive


def profile_with(archive, address, **choices):
    """Return a profile that takes this file, in the folder at `address`, for upstream's."""
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    replacement = Replacement(f"{address}/{archive.name}", sha256)
    return Profile(downloads={"llama-cpp": replacement}, **choices)


def _lay_out_flat(root, flat):
    libraries = root / "usr/lib/x86_64-linux-gnu"
    programs = [root / "usr/bin" / name for name in PROGRAMS]
    backends = list(libraries.glob("ggml/backends*/*.so"))
    flat.mkdir()
    for program in programs:
        debian_unstable.copy_program(program, libraries, flat)
    needed = debian_unstable.needed_by([*programs, *backends], libraries)
    rest = (libraries / name for name in REST_OF_GLIBC)
    kept = {library for library in (*backends, *needed, *rest) if library.name != LEFT_OUT}
    debian_unstable.copy_libraries(kept, flat)
    (flat / "libggml-base.so").symlink_to("libggml-base.so.0")
    return flat


def download_table(archive, address):
    """Return the lines of a profile that take upstream's llama.cpp from a local server."""
    local = profile_with(archive, address).downloads["llama-cpp"]
    return f"[downloads.llama-cpp]\naddress = '{local.address}'\nsha256 = '{local.sha256}'"
