"""The real apt, in a temporary folder, with a dpkg that only notes what it is asked."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils.host import attempt

FOLDERS = ("etc/apt/apt.conf.d", "var/lib/apt/lists/partial", "var/cache/apt", "var/log/apt")


def stanza(name, version="1", architecture="all", **fields):
    fields = {"Package": name, "Version": version, "Architecture": architecture} | fields
    return "".join(f"{field}: {value}\n" for field, value in fields.items())


def installed(name, version="1", status="install ok installed", **fields):
    return stanza(name, version, Status=status, **fields)


@dataclass
class AptFolder:
    folder: Path

    def offer(self, *stanzas):
        """Publish these packages, each in a file of one byte."""
        digest, listed = hashlib.sha256(b"x").hexdigest(), []
        for number, one in enumerate(stanzas):
            file = f"{number}-{one.split()[1]}.deb"
            (self.folder / "pool" / file).write_bytes(b"x")
            listed.append(f"{one}Filename: {file}\nSize: 1\nSHA256: {digest}\n")
        (self.folder / "pool/Packages").write_text("\n".join(listed))
        attempt("apt-get", "update")

    def have(self, *stanzas):
        (self.folder / "status").write_text("\n".join([installed("grub-pc"), *stanzas]))

    def unpacked(self):
        """Return dpkg's calls to unpack, as text."""
        calls = (self.folder / "asked").read_text().splitlines()
        return "\n".join(call for call in calls if "--unpack" in call)


def apt_in(folder, monkeypatch):
    """Point apt and dpkg-query at this folder, where only grub-pc is installed."""
    if not shutil.which("apt-get"):
        pytest.skip("needs apt")
    for name in (*FOLDERS, "pool"):
        (folder / name).mkdir(parents=True)
    (folder / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{folder}/pool ./\n")
    (folder / "asked").touch()
    (folder / "dpkg").write_text(f'#!/bin/sh\necho "$@" >>{folder}/asked\n')
    (folder / "dpkg").chmod(0o755)
    (folder / "apt.conf").write_text(
        f'Dir "{folder}"; Dir::State::status "{folder}/status"; Dir::Bin::dpkg "{folder}/dpkg";'
        ' APT::Sandbox::User "root"; APT::Architectures {"amd64"; "i386";};'
    )
    monkeypatch.setenv("APT_CONFIG", str(folder / "apt.conf"))
    monkeypatch.setenv("DPKG_ADMINDIR", str(folder))
    apt = AptFolder(folder)
    apt.have()
    return apt
