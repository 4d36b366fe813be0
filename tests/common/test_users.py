import os

import pytest

from gemma3n_setup.common import users

NO_ACCOUNT = 1_234_567


@pytest.mark.parametrize(
    ("euid", "sudo_user", "login_uid", "name"),
    [
        (0, "daemon", 2, "daemon"),
        (0, "", 1, "daemon"),
        (0, "", 2**32 - 1, "root"),
        (0, "", NO_ACCOUNT, "root"),
        (1, "root", 0, "daemon"),
        (NO_ACCOUNT, "", 0, str(NO_ACCOUNT)),
    ],
)
def test_the_subject_is_whoever_is_behind_root(monkeypatch, euid, sudo_user, login_uid, name):
    monkeypatch.setattr(os, "geteuid", lambda: euid)
    monkeypatch.setattr(users, "_login_uid", lambda: login_uid)
    monkeypatch.setenv("SUDO_USER", sudo_user)
    assert users.subject().pw_name == name
