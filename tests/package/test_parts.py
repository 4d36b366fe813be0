"""The parts of the package's build. tests/lab/test_package.py builds and installs the whole."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from fnmatch import fnmatch

import pytest

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.profiles.knowledge import distributions
from gemma3n_setup.provision.bootstrap.tool_archive import own_digest, pack
from scripts import build_packages
from scripts.generated.interface import commands
from scripts.package import contents, wheels
from scripts.package.manual_page import escaped, manual_page
from scripts.package.targets import TARGETS
from tests.lab.login import REPOSITORY

needs_dpkg = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="it needs dpkg-deb")
ENTRY_POINTS = "[console_scripts]\n" + "".join(
    f"{name} = ansible.cli:main\n" for name in contents.ANSIBLE_PROGRAMS
)


def write_wheel(folder, name, files, licence="License-Expression: MIT"):
    """Write a wheel, and return its entry in a lock. INFO stands for its dist-info folder."""
    stem = f"{name.replace('-', '_')}-1.0"
    path = folder / f"{stem}-py3-none-any.whl"
    metadata = {"INFO/METADATA": f"Name: {name}\nVersion: 1.0\n{licence}\n"}
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in (metadata | files).items():
            wheel.writestr(file.replace("INFO", f"{stem}.dist-info"), text)
    return wheels.Locked(name, f"{name}==1.0", (hashlib.sha256(path.read_bytes()).hexdigest(),))


def test_every_supported_debian_and_ubuntu_has_a_target():
    supported = [one for one in distributions() if one.id in ("debian", "ubuntu")]
    assert {(one.id, one.version, one.codename) for one in supported} == {
        (target.id, target.version, target.codename) for target in TARGETS.values()
    }


@pytest.mark.parametrize(
    ("target", "ansible"), [("debian13", "2.22"), ("ubuntu24.04", "2.21"), ("ubuntu26.04", "2.22")]
)
def test_the_locks_markers_are_judged_for_the_target(target, ansible):
    locked = wheels.locked_for(TARGETS[target], contents.LOCK.read_text())
    pins = {entry.name: entry.pin for entry in locked}
    assert len(pins) == len(locked)
    assert pins["ansible-core"].startswith(f"ansible-core=={ansible}.")
    assert ("hf-xet" in pins, "colorama" in pins) == (True, False)
    assert {len(one) for entry in locked for one in entry.hashes} == {64}


def test_a_wheel_that_changed_in_the_cache_is_refused(tmp_path):
    entry = write_wheel(tmp_path, "tiny", {"INFO/LICENSE": "MIT"})
    write_wheel(tmp_path, "tiny", {"INFO/LICENSE": "MIT", "more.py": ""})
    with pytest.raises(Failure, match=r"tiny-1\.0-py3-none-any\.whl is not in the lock"):
        wheels.unpack(tmp_path, [entry], tmp_path / "site")
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("files", "complaint"),
    [({}, "carries no licence"), ({"tiny-1.0.data/purelib/a.py": ""}, "outside site-packages")],
)
def test_a_wheel_that_cannot_be_passed_on_whole_is_refused(tmp_path, files, complaint):
    with pytest.raises(Failure, match=complaint):
        wheels.unpack(tmp_path, [write_wheel(tmp_path, "tiny", files)], tmp_path / "site")


def test_a_wheel_that_only_names_its_licence_gets_the_text_under_its_own_notice(tmp_path):
    terms = "Redistribution and use in source and binary forms"
    entries = [
        write_wheel(tmp_path, "click", {"INFO/licenses/LICENSE.txt": f"Copyright P\n\n{terms}"}),
        write_wheel(tmp_path, "py-rattler", {}, "License-Expression: BSD-3-Clause"),
    ]
    (file,) = wheels.unpack(tmp_path, entries, tmp_path)[1].licence_files
    assert (tmp_path / file).read_text() == f"{wheels.BSD_NOTICES['py-rattler']}\n\n{terms}"


def test_the_manual_page_has_every_command_and_flag():
    sections = manual_page("2026-01-01").split("\n.SS ")
    for (name, command), section in zip(commands(), sections, strict=True):
        shown = [one for one in command.params if not getattr(one, "hidden", False)]
        flags = [flag for one in shown for flag in one.opts if flag.startswith("-")]
        assert [word for word in (name, *flags) if escaped(word) not in section] == []


def test_help_text_never_becomes_a_roff_request():
    assert escaped(".so a\\b\n'c' \u00d7") == r"\&.so a\eb \(aqc\(aq \[u00D7]"


def test_lintian_is_told_of_each_script_among_the_tools_files():
    overrides = (REPOSITORY / "packaging/debian/lintian-overrides").read_text()
    told = re.findall(r"script-not-executable \[(.*)\]", overrides)
    with zipfile.ZipFile(io.BytesIO(pack({}))) as tool:
        scripts = [name for name in tool.namelist() if tool.read(name).startswith(b"#!")]
    assert scripts
    for script in scripts:
        assert any(fnmatch(f"{contents.HOME}/tool/{script}", one) for one in told), script


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Build with one small wheel in place of the libraries."""
    files = {"INFO/COPYING": "GPL", "INFO/entry_points.txt": ENTRY_POINTS, "ansible_test/a.py": ""}
    entry = write_wheel(tmp_path, "ansible-core", files)
    monkeypatch.setattr(wheels, "locked_for", lambda *_: [entry])
    monkeypatch.setattr(wheels, "download", lambda *_: tmp_path)

    def build(folder, umask=0o022):
        before = os.umask(umask)
        try:
            return build_packages.build(TARGETS["ubuntu24.04"], tmp_path / folder, 1_700_000_000)
        finally:
            os.umask(before)

    return build


@needs_dpkg
def test_the_bytes_do_not_depend_on_the_umask_or_on_dpkgs_settings(build, monkeypatch):
    first = build("first")
    monkeypatch.setenv("DPKG_DEB_COMPRESSOR_TYPE", "gzip")
    assert build("second", 0o077).read_bytes() == first.read_bytes()


@needs_dpkg
def test_a_package_holds_the_running_tool_and_only_root_may_change_it(build, tmp_path):
    package, root = build("out", 0o000), tmp_path / "root"
    listing = subprocess.check_output(["dpkg-deb", "--contents", package], text=True, timeout=60)
    assert {tuple(line.split()[:2]) for line in listing.splitlines()} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")
    }
    assert "ansible_test" not in listing
    subprocess.run(["dpkg-deb", "--raw-extract", package, root], check=True, timeout=60)
    assert (root / contents.HOME / "tool/digest").read_text() == f"{own_digest()}\n"
    assert (root / contents.HOME / "env/bin/python").resolve() == root / "usr/bin/python3.12"
    assert "python3 (>= 3.12~), python3 (<< 3.13~)" in (root / "DEBIAN/control").read_text()
    copyright_text = (root / contents.DOCS / "copyright").read_text()
    assert "ansible-core 1.0: MIT\n  ansible_core-1.0.dist-info/COPYING\n" in copyright_text
    (library,) = json.loads((root / contents.HOME / "bom.cdx.json").read_text())["components"]
    assert re.fullmatch(r"pkg:pypi/ansible-core@1\.0\?file_name=.*\.whl", library["purl"])


@pytest.mark.parametrize(
    ("target", "date", "complaint"),
    [("debian12", "1", "debian12 is no target"), ("debian13", "today", "Set SOURCE_DATE_EPOCH")],
)
@needs_dpkg
def test_bad_input_is_named(monkeypatch, capsys, target, date, complaint):
    monkeypatch.setattr(sys, "argv", ["build_packages", target])
    monkeypatch.setenv("SOURCE_DATE_EPOCH", date)
    with pytest.raises(SystemExit, match="2"):
        build_packages.main()
    assert complaint in capsys.readouterr().err
