"""What undo may remove from a user's home, and as whom."""

import os
import pwd
import subprocess

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError
from ansible_collections.gemma3n.setup.plugins.module_utils.journal import Journal
from ansible_collections.gemma3n.setup.plugins.modules import users_folder
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.provision.installers import iron

ME = pwd.getpwuid(os.geteuid()).pw_name


def test_undo_removes_the_folder_as_its_user_and_only_with_setups_mark(tmp_path):
    journal = Journal(tmp_path / "state")
    users_folder.work({"user": ME, "mark": "iron/env/mark"}, journal)
    (setting,) = journal.record.settings.values()
    assert setting.restore[:4] == ["runuser", "-u", ME, "--"]
    (folder := tmp_path / "my env").mkdir()
    removing = [*setting.restore[4:-1], folder / "mark"]
    subprocess.run(removing, check=True, timeout=60)
    assert folder.exists()
    (folder / "mark").touch()
    subprocess.run(removing, check=True, timeout=60)
    assert not folder.exists()


@pytest.mark.parametrize("mark", [".bashrc", "../other/mark", "/etc/passwd"])
def test_the_home_folder_itself_is_never_recorded(tmp_path, mark):
    with pytest.raises(HostError, match="below the home folder"):
        users_folder.work({"user": ME, "mark": mark}, Journal(tmp_path))


def test_an_environment_that_setup_did_not_make_is_not_taken_over(home, tmp_path):
    (home / "npu-iron/env/bin").mkdir(parents=True)
    with pytest.raises(Failure, match="setup did not make it"):
        iron.install(str(tmp_path))
