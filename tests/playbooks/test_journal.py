"""The journal and undo, on files in a temporary folder."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ansible_collections.gemma3n.setup.plugins.module_utils import journal as journal_module
from ansible_collections.gemma3n.setup.plugins.module_utils import undo as undo_module
from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal, Link, content_of
from ansible_collections.gemma3n.setup.plugins.modules.files import with_block

VERSION_1 = Path(__file__).with_name("journal-1.json")


@pytest.fixture(autouse=True)
def nothing_of_this_machine(tmp_path, monkeypatch):
    for name in ("CACHE", "LOGS", "THIS_BOOT"):
        monkeypatch.setattr(undo_module, name, tmp_path / name)


@pytest.fixture
def reopen(tmp_path):
    return lambda **options: Journal(tmp_path / "state", **options)


@pytest.fixture
def undo(tmp_path, reopen):
    return lambda: undo_module.undo(reopen(), tmp_path / "opt")


def test_undo_restores_content_and_mode_and_removes_what_was_new(tmp_path, reopen, undo):
    old, new = tmp_path / "old", tmp_path / "a/b/new"
    old.write_bytes(b"secret \xff")
    old.chmod(0o640)
    for content in (b"one", Link("elsewhere"), b"two"):
        reopen().write(old, content)
        reopen().write(new, content)
    assert b"secret" not in reopen().path.read_bytes()
    assert reopen().former_contents.stat().st_mode & 0o077 == 0

    assert undo().stays == []
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"secret \xff", 0o640)
    assert list(tmp_path.iterdir()) == [old]


def test_an_edited_file_stays_and_is_listed(tmp_path, reopen, undo):
    file = tmp_path / "file"
    reopen().write(file, b"ours")
    file.write_bytes(b"theirs")
    assert [item.name for item in undo().stays] == [str(file)]
    assert file.read_bytes() == b"theirs"


def test_the_record_is_on_disk_before_the_change(tmp_path, reopen, monkeypatch):
    def cut_short(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(journal_module, "_put", cut_short)
    with pytest.raises(KeyboardInterrupt):
        reopen().write(tmp_path / "file", b"ours", refresh=["udev"])
    assert (list(reopen().record.files), reopen().record.owed) == (
        [str(tmp_path / "file")],
        ["udev"],
    )


def test_check_mode_writes_nothing(tmp_path, reopen):
    assert reopen(check_mode=True).write(tmp_path / "file", b"ours")
    assert list(tmp_path.iterdir()) == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["setup", "owner"]), st.booleans()), max_size=6))
def test_undo_ends_with_what_the_owner_last_wrote(tmp_path, reopen, undo, turns):
    file, owners = tmp_path / "file", None
    for number, (who, deletes) in enumerate(turns):
        if who == "owner":
            file.write_bytes(owners := f"owner {number}".encode())
        else:
            reopen().write(file, None if deletes else f"setup {number % 2}".encode())
    undo()
    assert content_of(file) == owners
    file.unlink(missing_ok=True)
    undo()


def test_the_owners_lines_in_a_shared_file_outlive_a_second_write_and_undo(tmp_path, reopen, undo):
    file = tmp_path / "environment"
    file.write_bytes(b"A=1")

    def set_block(block):
        content, theirs = with_block(file.read_bytes(), block)
        reopen().write(file, content, owners_part=theirs)

    set_block("B=2")
    assert file.read_bytes() == b"A=1\n# BEGIN gemma3n-setup\nB=2\n# END gemma3n-setup\n"
    file.write_bytes(file.read_bytes() + b"C=3\n")
    set_block(r"B=\1")
    assert b"B=\\1\n# END gemma3n-setup\nC=3" in file.read_bytes()
    undo()
    assert file.read_bytes() == b"A=1\nC=3\n"


@pytest.mark.parametrize(
    ("stored", "complaint"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        pytest.param("[" * 200_000, "damaged", id="nested"),
        ('{"version": 1}', "damaged"),
        ('{"version": 2}', "newer"),
    ],
)
def test_an_unreadable_journal_is_named_and_kept(tmp_path, stored, complaint):
    (tmp_path / "journal.json").write_text(stored)
    with pytest.raises(HostError, match=rf"journal\.json is (from a )?{complaint}"):
        Journal(tmp_path)
    assert (tmp_path / "journal.json").read_text() == stored


def test_a_journal_of_version_1_opens_whole(tmp_path):
    (tmp_path / "journal.json").write_bytes(VERSION_1.read_bytes())
    Journal(tmp_path).save()
    assert json.loads((tmp_path / "journal.json").read_bytes()) == json.loads(
        VERSION_1.read_bytes()
    )


def test_changes_from_before_there_was_a_journal_are_owned_up_to(tmp_path, reopen):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/history.json").write_text('{"version":1,"changed":["Install llama.cpp"]}')
    assert undo_module.plan_undo(reopen(), tmp_path / "opt").names("unrecorded", staying=True)


def test_a_killed_gpasswds_scratch_goes_and_the_owners_backup_stays(tmp_path):
    files = {
        "gshadow.4979": b"4979\0",
        "group.lock": b"4979\0",
        "group+": b"ro",
        "group.2024": b"root:x:0:",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    undo_module.clear_gpasswd_scratch(tmp_path)
    assert [path.name for path in tmp_path.glob("g*")] == ["group.2024"]
