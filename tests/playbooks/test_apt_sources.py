"""Setup's apt sources beside the owner's, in a temporary folder that the real apt reads."""

import shutil
import subprocess

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils import (
    apt_files,
    apt_keys,
    apt_sources,
    undo,
)
from ansible_collections.gemma3n.setup.plugins.module_utils import journal as journal_module
from ansible_collections.gemma3n.setup.plugins.module_utils.apt_mending import mend_repository
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HEADER, HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal
from tests.machines import Synthetic
from tests.provision.test_planner import variables

AMD = variables(Synthetic().plan())["rocm_repository"]
URI = "https://packages.invalid/rocm"
OUTDATED, USUAL = "gemma3n-setup-amd-rocm.sources", "amdrocm-stable.sources"


@pytest.fixture(autouse=True)
def apt(tmp_path, monkeypatch):
    monkeypatch.setattr(apt_files, "APT", tmp_path / "apt")
    # Here a key file holds its own fingerprint.
    monkeypatch.setattr(apt_keys, "primary_fingerprints", lambda file: file.read_text().split())
    for name in ("CACHE", "LOGS", "THIS_BOOT"):
        monkeypatch.setattr(undo, name, tmp_path / name)
    return tmp_path / "apt"


@pytest.fixture
def journal(tmp_path, apt):
    """That of a machine as release 0.1.0 left it."""
    journal, keyring = Journal(tmp_path / "state"), apt / "keyrings/gemma3n-setup-amd-rocm.gpg"
    journal.write(keyring, b"AMD")
    journal.write(apt / "sources.list.d" / OUTDATED, (HEADER + stanza(URI, keyring)).encode())
    pin = apt_files.pin_text("release o=AMD", {"amdrocm*": 500, "*": -1})
    journal.write(apt_files.pin_of("amd-rocm"), pin)
    return journal


def stanza(uri, keyring, more=""):
    return (
        f"Types: deb\nURIs: {uri}\nSuites: stable\nComponents: main\nSigned-By: {keyring}\n{more}"
    )


def follow_amds_instructions(apt):
    (apt / "keyrings/amdrocm.gpg").write_text("AMD")
    (apt / "sources.list.d" / USUAL).write_text(stanza(f"{URI}/", apt / "keyrings/amdrocm.gpg"))


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


def complaints_of_apt(apt):
    """It only reads the source lists."""
    if not shutil.which("apt-get"):
        pytest.skip("apt is not installed")
    command = ["apt-get", f"-oDir::Etc={apt}", "indextargets", "--no-release-info"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stderr


def test_a_mended_source_is_replaced_by_amds_instructions_and_not_doubled(apt, journal):
    mend_repository(journal, AMD)
    assert (names_in(apt / "sources.list.d"), names_in(apt / "keyrings")) == (
        [USUAL],
        ["amdrocm.gpg"],
    )
    assert f"URIs: {URI}/\n" in (apt / "sources.list.d" / USUAL).read_text()
    journal.changed = False
    mend_repository(journal, AMD)
    assert not journal.changed
    follow_amds_instructions(apt)
    assert complaints_of_apt(apt) == ""


def test_the_pin_lets_the_rest_be_installed_but_never_amdgpu_dkms(journal):
    mend_repository(journal, AMD)
    lines = apt_files.pin_of("amd-rocm").read_text().splitlines()
    values = [line.split(": ")[1] for line in lines if line.startswith(("Package", "Pin-"))]
    assert values == ["amdrocm*", "500", "amdgpu-dkms*", "-1", "*", "50"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (USUAL, stanza(f"{URI}/", "/etc/apt/keyrings/amdrocm.gpg")),
        ("mine.sources", stanza(f"https://other.invalid\n {URI}", "/etc/apt/keyrings/mine.gpg")),
        (
            "rocm.list",
            "deb [arch=amd64 signed-by=/k.gpg] http://packages.invalid/rocm stable main\n",
        ),
    ],
)
def test_setups_entry_gives_way_to_the_owners(apt, journal, name, text):
    (apt / "sources.list.d" / name).write_text(text)
    assert "Conflicting values" in complaints_of_apt(apt)
    mend_repository(journal, AMD)
    assert (names_in(apt / "sources.list.d"), names_in(apt / "keyrings")) == ([name], [])
    assert ((apt / "sources.list.d" / name).read_text(), complaints_of_apt(apt)) == (text, "")


@pytest.mark.parametrize(
    "theirs", [stanza(URI, "/k.gpg", "Enabled: no\n"), stanza(f"{URI}-preview", "/k.gpg")]
)
def test_the_owners_other_source_and_key_under_amds_names_are_not_overwritten(apt, journal, theirs):
    (apt / "sources.list.d" / USUAL).write_text(theirs)
    (apt / "keyrings/amdrocm.gpg").write_text("ANOTHER")
    mend_repository(journal, AMD)
    assert (apt / "sources.list.d" / USUAL).read_text() == theirs
    assert (apt / "keyrings/amdrocm.gpg").read_text() == "ANOTHER"
    ours = (apt / f"sources.list.d/gemma3n-setup-{USUAL}").read_text()
    assert ours.endswith("keyrings/gemma3n-setup-amd-rocm.gpg\n")
    assert names_in(apt / "keyrings") == ["amdrocm.gpg", "gemma3n-setup-amd-rocm.gpg"]


@pytest.mark.parametrize("writes", range(6))
def test_mending_that_is_cut_short_leaves_apt_working_and_can_go_on(
    apt, journal, monkeypatch, writes
):
    put, allowed = journal_module._put, iter(range(writes))

    def put_until_killed(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        put(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(journal_module, "_put", put_until_killed)
        with pytest.raises(KeyboardInterrupt):
            mend_repository(journal, AMD)
    assert "E:" not in complaints_of_apt(apt)
    mend_repository(journal, AMD)
    assert (names_in(apt / "sources.list.d"), names_in(apt / "keyrings")) == (
        [USUAL],
        ["amdrocm.gpg"],
    )


def test_undo_removes_the_mended_files(tmp_path, apt, journal):
    mend_repository(journal, AMD)
    assert undo.undo(journal, tmp_path / "opt").stays == []
    assert not apt.exists()


def test_undo_keeps_the_key_that_the_owners_source_names(tmp_path, apt, journal):
    mend_repository(journal, AMD)
    follow_amds_instructions(apt)
    undo.undo(journal, tmp_path / "opt")
    assert (names_in(apt / "sources.list.d"), names_in(apt / "keyrings")) == (
        [USUAL],
        ["amdrocm.gpg"],
    )


@pytest.mark.parametrize(
    "bad", [{"source_name": "../x.sources"}, {"keyring_name": "/k"}, {"deny": ["a\nPin: b"]}]
)
def test_a_setting_that_would_leave_its_place_is_refused(bad):
    with pytest.raises(HostError, match="may not hold"):
        apt_sources.with_defaults(AMD | bad, [])
