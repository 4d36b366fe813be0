"""Lays out a package's files in a folder, as they will be on the machine."""

import gzip
import io
import zipfile
from datetime import datetime
from email.utils import format_datetime
from importlib.metadata import distributions
from pathlib import Path

from gemma3n_setup import __version__
from gemma3n_setup.provision.bootstrap import tool_archive
from scripts.package import wheels
from scripts.package.bill import bill_of_materials, licence_list
from scripts.package.completions import completions
from scripts.package.manual_page import manual_page
from scripts.package.targets import GLIBC_MINOR, Target

CLONE = Path(__file__).parents[2]
PACKAGING = CLONE / "packaging"
LOCK = CLONE / "provision/bootstrap/requirements.txt"
HOME, DOCS = "usr/lib/gemma3n-setup", "usr/share/doc/gemma3n-setup"
# The project has no mailbox, and the field needs an address.
MAINTAINER = "The gemma3n-setup developers <gemma3n-setup@packages.invalid>"
# The files of packaging/ that go in the package, each with its place there.
PLACES = {
    **{f"debian/{name}": f"DEBIAN/{name}" for name in ("control", "postinst", "prerm", "postrm")},
    "debian/lintian-overrides": "usr/share/lintian/overrides/gemma3n-setup",
    "debian/copyright": f"{DOCS}/copyright",
    "debian/changelog": f"{DOCS}/changelog.gz",
    "first-boot/first-boot": f"{HOME}/first-boot",
    "first-boot/first-boot.service": "usr/lib/systemd/system/gemma3n-setup-first-boot.service",
    "first-boot/cloud-init.yaml": f"{DOCS}/examples/cloud-init.yaml",
    "first-boot/autoinstall.yaml": f"{DOCS}/examples/autoinstall.yaml",
}
# `ansible` also hands a fleet's SSH password to ssh.
ANSIBLE_PROGRAMS = ("ansible", "ansible-playbook", "ansible-vault")


def version_for(target: Target) -> str:
    return f"{__version__}+{target.name}"


def lay_out(target: Target, root: Path, when: datetime) -> None:
    site = f"{HOME}/env/lib/python{target.python}/site-packages"
    locked = wheels.locked_for(target, LOCK.read_text())
    libraries = wheels.unpack(wheels.download(target, locked), locked, root / site)
    _make_environment(target, root, site)
    _add_tool(root)

    values = {
        "VERSION": version_for(target),
        "CODENAME": target.codename,
        "MAINTAINER": MAINTAINER,
        "DATE": format_datetime(when),
        "PYTHON": target.python,
        "NEXT_PYTHON": f"3.{target.python_minor + 1}",
        "GLIBC": f"2.{GLIBC_MINOR}",
        "LIBRARIES": licence_list(libraries),
    }
    for source, place in PLACES.items():
        text = (PACKAGING / source).read_text()
        for name, value in values.items():
            text = text.replace(f"@{name}@", value)
        _write(root / place, text)
    for place, script in completions().items():
        _write(root / place, script)
    _write(root / "usr/share/man/man1/gemma3n-setup.1.gz", manual_page(f"{when:%Y-%m-%d}"))
    _write(root / HOME / "bom.cdx.json", bill_of_materials(values["VERSION"], libraries))
    for page in [CLONE / "README.md", *CLONE.glob("docs/*.md")]:
        _write(root / DOCS / page.relative_to(CLONE), page.read_text())


def _make_environment(target: Target, root: Path, site: str) -> None:
    """Make the libraries a virtual environment of the target's Python, which need not be here."""
    environment = root / HOME / "env"
    _write(environment / "pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n")
    _write(root / site / "gemma3n-setup.pth", f"/{HOME}/tool\n")
    (ansible,) = distributions(name="ansible-core", path=[str(root / site)])
    for name in ANSIBLE_PROGRAMS:
        _write(environment / "bin" / name, _program(ansible.entry_points[name].module))
    (environment / "bin/python").symlink_to(f"../../../../bin/python{target.python}")


def _add_tool(root: Path) -> None:
    """Unpack the files that setup would copy to /opt. Their hash tells it that it need not."""
    with zipfile.ZipFile(io.BytesIO(tool_archive.pack({}))) as archive:
        archive.extractall(root / HOME / "tool")
        _write(root / HOME / "tool/digest", f"{tool_archive.digest_of(archive)}\n")
    _write(root / "usr/bin/gemma3n-setup", _program("gemma3n_setup.cli.main"))


def _program(module: str) -> str:
    """Return a script that calls a module's `main`. -I keeps the caller's Python settings out."""
    return f"#!/{HOME}/env/bin/python -I\nfrom {module} import main\n\nmain()\n"


def _write(path: Path, text: str) -> None:
    """Write a file. It is compressed if its name says so, and executable if it is a script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = text.encode()
    if path.suffix == ".gz":
        # gzip.compress puts a byte in the header that depends on Python's version.
        with path.open("wb") as file, gzip.GzipFile("", "wb", fileobj=file, mtime=0) as packed:
            packed.write(content)
    else:
        path.write_bytes(content)
    path.chmod(0o755 if content.startswith(b"#!") else 0o644)
