"""Adding a third party's repository, with the real apt and gpg, in a temporary folder."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils import (
    apt_files,
    apt_keys,
    apt_logins,
    apt_sources,
    undo,
)
from ansible_collections.gemma3n.setup.plugins.module_utils.apt_mending import mend_repository
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HEADER, HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal
from tests.local_server import QuietFiles, serving

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("apt-get", "gpg", "gpg-agent"))), reason="needs apt and gpg"
)
PASSWORD = "hunter2@/:#%41"
LOGIN = f"me:{quote(PASSWORD, safe='')}@"
PACKAGES = "".join(
    f"Package: {name}\nVersion: 99\nArchitecture: all\nFilename: {name}.deb\nSize: 1\n\n"
    for name in ("rocm-blas", "amdgpu-dkms", "openssh-server")
)
INSTALLED = "Package: openssh-server\nVersion: 1\nArchitecture: all\nStatus: install ok installed\n"


class BehindALogin(QuietFiles):
    def do_GET(self):
        expected = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] == f"Basic {expected}":
            super().do_GET()
        else:
            self.send_error(401)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A signed repository, with its publisher's key, a stranger's, and a file of both."""
    folder = tmp_path_factory.mktemp("repository")
    index = folder / "dists/stable/main/binary-all/Packages"
    index.parent.mkdir(parents=True)
    index.write_text(PACKAGES)
    release = (
        "Origin: Vendor\nSuite: stable\nComponents: main\nArchitectures: all amd64 arm64\n"
        "Date: Thu, 01 Jan 2026 00:00:00 UTC\nSHA256:\n"
        f" {hashlib.sha256(PACKAGES.encode()).hexdigest()} {len(PACKAGES)} main/binary-all/Packages\n"
    )
    with tempfile.TemporaryDirectory() as home:  # short, since it holds the agent's socket

        def gpg(*arguments, given=b""):
            command = ["gpg", "--homedir", home, "--batch", "--passphrase=", *arguments]
            return subprocess.check_output(command, input=given, timeout=60)

        for name in ("vendor", "stranger"):
            gpg("--quick-generate-key", name, "ed25519", "sign", "never")
            (folder / f"{name}.gpg").write_bytes(gpg("--export", name))
        (folder / "both.gpg").write_bytes(gpg("--export"))
        signed = gpg("--local-user=vendor", "--clearsign", given=release.encode())
        (folder / "dists/stable/InRelease").write_bytes(signed)
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], timeout=60, check=True)
    (fingerprint,) = apt_keys.primary_fingerprints(folder / "vendor.gpg")
    with serving(folder, BehindALogin) as address:
        yield SimpleNamespace(folder=folder, address=address, fingerprint=fingerprint)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The only folder that apt reads and writes."""
    root = tmp_path / "root"
    for folder in ("etc/apt/apt.conf.d", "var/lib/apt/lists/partial", "var/cache/apt"):
        (root / folder).mkdir(parents=True)
    (root / "status").write_text(INSTALLED)
    (tmp_path / "apt.conf").write_text(
        f'Dir "{root}"; Dir::State::status "{root}/status"; APT::Sandbox::User "root";\n'
        'Acquire::http::Proxy "DIRECT"; Acquire::Retries "0";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(apt_files, "APT", root / "etc/apt")
    monkeypatch.setattr(apt_sources, "REFRESHED", tmp_path / "refreshed")
    monkeypatch.setattr(apt_sources, "THIS_BOOT", tmp_path)
    for name in ("CACHE", "LOGS", "THIS_BOOT"):
        monkeypatch.setattr(undo, name, tmp_path / name)
    return root


@pytest.fixture
def journal(root):
    return Journal(root / "state")


def repository(published, login=LOGIN, key="vendor"):
    address = published.address.replace("://", f"://{login}")
    return {
        "name": "vendor",
        "uri": address,
        "suite": "stable",
        "components": ["main"],
        "key_url": f"{address}/{key}.gpg",
        "fingerprint": published.fingerprint,
        "allow": ["rocm*"],
        "deny": ["amdgpu-dkms*"],
    }


def candidate(name):
    said = subprocess.check_output(["apt-cache", "policy", name], text=True, timeout=60)
    return said.partition("Candidate: ")[2].partition("\n")[0]


def files_in(root):
    return [path for path in root.rglob("*") if path.is_file()]


def modes_of_files_with_the_password(root):
    holding = (path for path in files_in(root) if b"hunter2" in path.read_bytes())
    return {path.name: path.stat().st_mode & 0o777 for path in holding}


def test_a_mirrors_password_reaches_apt_and_only_root_can_read_it(root, journal, published):
    apt_sources.add_repository(journal, repository(published), [])
    assert candidate("rocm-blas") == "99"
    assert modes_of_files_with_the_password(root) == {"gemma3n-setup-vendor.conf": 0o600}
    assert "hunter2" not in json.dumps(journal.differences)


def test_the_journals_hash_cannot_confirm_a_guessed_password(root, published):
    uri = repository(published)["uri"]
    assert apt_logins.login_files("vendor", uri) != apt_logins.login_files("vendor", uri)


@pytest.mark.parametrize("login", [LOGIN, ""])
def test_a_second_run_changes_nothing_even_without_the_password(root, journal, published, login):
    apt_sources.add_repository(journal, repository(published), [])
    again = Journal(root / "state")
    apt_sources.add_repository(again, repository(published, login), [])
    assert not again.changed


def test_undo_removes_the_password(tmp_path, root, journal, published):
    apt_sources.add_repository(journal, repository(published), [])
    assert undo.undo(journal, tmp_path / "opt").stays == []
    assert files_in(root / "etc") == []


def test_undo_without_root_plans_to_remove_the_file_that_it_cannot_read(
    tmp_path, journal, monkeypatch
):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    journal.write(tmp_path / "login", b"secret", mode=0o600)
    monkeypatch.setattr(undo, "content_of", refuse)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert undo.plan_undo(journal, tmp_path / "opt").names("file") == [str(tmp_path / "login")]


@pytest.mark.parametrize(
    ("login", "complaint"),
    [
        ("me:hunter2@", "apt cannot use the repository"),
        ("me:hunter2/x@", "%2F"),
        ("me:hunter2%20x@", "white space"),
    ],
)
def test_a_bad_password_is_not_repeated_or_kept(root, journal, published, login, complaint):
    wrong = repository(published) | {"uri": repository(published, login)["uri"]}
    with pytest.raises(HostError, match=complaint) as caught:
        apt_sources.add_repository(journal, wrong, [])
    assert ("hunter2" in str(caught.value), files_in(root / "etc")) == (False, [])


@pytest.mark.parametrize("mend", [True, False])
def test_a_password_that_a_release_left_in_the_source_moves(root, journal, published, mend):
    given = repository(published)
    stanza = f"{HEADER}Types: deb\nURIs: {given['uri']}/\nSuites: stable\nComponents: main\n"
    journal.write(apt_files.private_source_of("vendor"), stanza.encode())
    mend_repository(journal, given) if mend else apt_sources.add_repository(journal, given, [])
    assert modes_of_files_with_the_password(root) == {"gemma3n-setup-vendor.conf": 0o600}
    assert "hunter2" not in json.dumps(journal.differences)


def test_a_strangers_key_is_refused(root, published):
    url, said = repository(published, key="stranger")["key_url"], ""
    try:
        apt_keys.pinned_key(url, published.fingerprint)
    except HostError as error:
        said = str(error)
    assert ("does not have the pinned fingerprint" in said, "hunter2" in said) == (True, False)


def test_only_the_pinned_key_of_a_bundle_is_trusted(root, journal, published):
    with suppress(HostError):
        apt_sources.add_repository(journal, repository(published, key="both"), [])
    keyring = apt_files.private_keyring_of("vendor")
    assert apt_keys.primary_fingerprints(keyring) == [published.fingerprint]


def test_a_third_party_replaces_none_of_the_distributions_packages(root, journal, published):
    apt_sources.add_repository(journal, repository(published), [])
    names = ("rocm-blas", "openssh-server", "amdgpu-dkms")
    assert [candidate(name) for name in names] == ["99", "1", "(none)"]


@pytest.mark.parametrize("login", ["me:hunter2@", "hunter2@"])
def test_a_module_neither_prints_nor_logs_a_password(login):
    program = (
        "from ansible.module_utils.basic import AnsibleModule\n"
        "AnsibleModule.log = lambda _, msg, log_args: print(msg, log_args)\n"
        "from ansible_collections.gemma3n.setup.plugins.module_utils import entry\n"
        "entry.Journal = lambda check_mode: type('Unused', (), {'changed': False})\n"
        "entry.run_module({'repository': {'type': 'dict'}}, lambda given, _: {'msg': str(given)})"
    )
    given = {"repository": {"uri": f"https://{login}mirror.invalid/"}, "_ansible_check_mode": True}
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": given}),
        text=True,
        timeout=60,
    )
    assert ("Invoked with" in printed, "mirror.invalid" in printed) == (True, True)
    assert "hunter2" not in printed
