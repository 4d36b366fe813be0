"""Writes a small signed apt repository, whose packages are empty."""

import hashlib
import lzma
import subprocess
from contextlib import contextmanager


def _run(*command):
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout


class Signer:
    def __init__(self, home):
        self._gpg = ("gpg", "--homedir", home, "--batch", "--yes")
        _run(*self._gpg, "--passphrase=", "--quick-generate-key", "a@localhost", "ed25519", "sign")
        self.keyring = home.with_suffix(".gpg")
        self.keyring.write_bytes(_run(*self._gpg, "--export"))
        listing = _run(*self._gpg, "--with-colons", "--list-keys").decode()
        self.fingerprint = listing.partition("\nfpr")[2].split(":")[9]

    def sign(self, release):
        _run(*self._gpg, "--output", release.with_name("InRelease"), "--clearsign", release)
        release.unlink()


@contextmanager
def signer(home):
    home.mkdir(0o700)
    try:
        yield Signer(home)
    finally:
        _run("gpgconf", "--homedir", home, "--kill", "all")


def publish(folder, suite, packages, key, origin="Debian", more=""):
    """Add a suite. `packages` gives the Depends, and any more fields, of each "NAME=VERSION"."""
    stanzas = []
    for package, depends in packages.items():
        name, version = package.split("=")
        path, content = f"pool/{name}_{version}_amd64.deb", package.encode()
        (folder / "pool").mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
        stanzas.append(
            f"Package: {name}\nVersion: {version}\nArchitecture: amd64\nDepends: {depends}\n"
            f"Filename: {path}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        )
    plain = "\n".join(stanzas).encode()
    lists = {
        "main/binary-amd64/Packages": plain,
        "main/binary-amd64/Packages.xz": lzma.compress(plain),
    }
    dists = folder / "dists" / suite
    (dists / "main/binary-amd64").mkdir(parents=True, exist_ok=True)
    (dists / "main/binary-amd64/Packages.xz").write_bytes(lists["main/binary-amd64/Packages.xz"])
    rows = (f" {hashlib.sha256(one).hexdigest()} {len(one)} {at}\n" for at, one in lists.items())
    (dists / "Release").write_text(
        f"Origin: {origin}\nLabel: {origin}\nSuite: {suite}\nCodename: {suite}\nComponents: main\n"
        "Date: Sat, 01 Jan 2022 00:00:00 UTC\nValid-Until: Sat, 08 Jan 2022 00:00:00 UTC\n"
        f"Architectures: amd64\n{more}SHA256:\n{''.join(rows)}"
    )
    key.sign(dists / "Release")
