"""Packs Debian unstable's real Lemonade as a package for Debian 13, in place of its makers' own.

Its unit, its scripts and its files are Debian's. Its programs start through unstable's loader.
"""

import json
import re
import tempfile
from pathlib import Path

from gemma3n_setup.common.files import building, staged_file
from tests import debian_unstable
from tests.lab.host import run

NAME = "lemonade-server"
# So that it asks no server for anything.
OFFLINE = {"offline": True, "auto_check_model_updates": False}


def lemonade_package():
    """Return the package's file, which is kept between runs."""
    package = debian_unstable.cached_path("lemonade-{}.deb", __file__)
    with building(package):
        if not package.exists():
            with tempfile.TemporaryDirectory() as work, staged_file(package) as partial:
                tree = _rearranged(Path(work))
                run("dpkg-deb", "--build", "--root-owner-group", "-Zgzip", "-z1", tree, partial)
    return package


def _rearranged(work):
    libraries = debian_unstable.unpack(work, [NAME]) / "usr/lib/x86_64-linux-gnu"
    tree = work / "package"
    run("dpkg-deb", "--raw-extract", next(work.glob(f"archives/{NAME}_*.deb")), tree)
    programs, flat = sorted(tree.glob("usr/bin/*")), tree / "usr/lib" / NAME
    flat.mkdir()
    debian_unstable.copy_libraries(debian_unstable.needed_by(programs, libraries), flat)
    for program in programs:
        debian_unstable.copy_program(program, libraries, flat)
        program.unlink()
        program.symlink_to(f"../lib/{NAME}/{program.name}")
    defaults, control = tree / "usr/share/lemonade/defaults.json", tree / "DEBIAN/control"
    defaults.write_text(json.dumps(json.loads(defaults.read_text()) | OFFLINE))
    # As in upstream's package for Debian 13, one dependency is only in backports.
    depends = "Depends: libcpp-httplib0.41, unzip"
    control.write_text(re.sub(r"(?m)^Depends: .*", depends, control.read_text()))
    (tree / "DEBIAN/md5sums").unlink()
    return tree
