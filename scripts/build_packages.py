"""Builds a .deb for each supported Debian and Ubuntu, and prints their SHA-256 sums.

Every date in a package is SOURCE_DATE_EPOCH, or else the last commit's.
"""

import argparse
import hashlib
import os
import re
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import BadInput, Failure, plain_errors
from scripts.package import deb
from scripts.package.contents import CLONE, lay_out, version_for
from scripts.package.targets import TARGETS, Target


def build(target: Target, folder: Path, epoch: int) -> Path:
    package = folder / f"gemma3n-setup_{version_for(target)}_amd64.deb"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gemma3n-package-") as work:
        lay_out(target, Path(work, "root"), datetime.fromtimestamp(epoch, UTC))
        deb.pack(Path(work, "root"), package, epoch)
    return package


def source_date() -> int:
    text = os.environ.get("SOURCE_DATE_EPOCH")
    if text is None and (CLONE / ".git").exists():
        asking = ["git", "-c", f"safe.directory={CLONE}", "log", "-1", "--format=%ct"]
        text = process.run(asking, 60, cwd=CLONE).stdout.strip()
    if not (text and re.fullmatch(r"[0-9]{1,10}", text)):
        raise BadInput("Set SOURCE_DATE_EPOCH to the package's date, in seconds since 1970.")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/run build_packages", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("-o", "--output", type=Path, default=CLONE / "dist", metavar="DIR")
    given = parser.parse_args()
    with plain_errors():
        if unknown := [name for name in given.targets if name not in TARGETS]:
            raise BadInput(f"{unknown[0]} is no target. Choose from: {', '.join(TARGETS)}.")
        if not shutil.which("dpkg-deb", path=process.SYSTEM_PATH):
            raise Failure("This needs dpkg-deb. Install the package dpkg.")
        epoch = source_date()
        for name in given.targets or TARGETS:
            package = build(TARGETS[name], given.output, epoch)
            print(f"{hashlib.sha256(package.read_bytes()).hexdigest()}  {package}", flush=True)


if __name__ == "__main__":
    main()
