"""Packs a folder as a .deb whose bytes depend only on the files' names and contents."""

import hashlib
import os
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import staged_file

PACK_SECONDS = 1800
# The default of 6 takes several times as long.
XZ_LEVEL = 2


def pack(root: Path, destination: Path, epoch: int) -> None:
    """Add the checksums and the size to `root`'s DEBIAN folder, and write the package."""
    _describe_files(root)
    for path in [root, *root.rglob("*")]:
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)
        os.utime(path, (epoch, epoch), follow_symlinks=False)
    # Ubuntu's dpkg-deb would choose zstd, and each reads more choices from the environment.
    command = ["dpkg-deb", "--root-owner-group", "-Zxz", f"-z{XZ_LEVEL}", "--build"]
    environment = {"PATH": process.SYSTEM_PATH, "SOURCE_DATE_EPOCH": str(epoch)}
    with staged_file(destination) as new:
        done = process.run([*command, root, new.absolute()], PACK_SECONDS, env=environment)
        if done.status != 0:
            raise Failure(f"Could not write {destination}: {done.complaint()}")
        new.chmod(0o644)


def _describe_files(root: Path) -> None:
    """Count as dpkg-gencontrol does: each file's size in whole KiB, and 1 for anything else."""
    sums, size = [], 0
    for path in sorted(root.glob("usr/**/*")):
        if path.is_symlink() or path.is_dir():
            size += 1
            continue
        content = path.read_bytes()
        size += -(-len(content) // 1024)
        digest = hashlib.md5(content, usedforsecurity=False).hexdigest()
        sums.append(f"{digest}  {path.relative_to(root)}\n")
    (root / "DEBIAN/md5sums").write_text("".join(sums))
    with (root / "DEBIAN/control").open("a") as control:
        control.write(f"Installed-Size: {size}\n")
