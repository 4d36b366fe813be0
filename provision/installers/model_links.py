"""Does root's side of the model step. The user fetches the files, and root links to them."""

import json
import os
from pathlib import Path

from gemma3n_setup.common import paths, users
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.module_utils.host import replace_link
from gemma3n_setup.provision.installers.as_the_user import run_as


def fetch_and_link(user: users.User, model: str, mmproj: str) -> bool:
    """Return whether anything changed."""
    if is_linked(user, model, mmproj):
        return False
    targets = json.loads(run_as(user, "get the model", "obtain-model", "--", model, mmproj))
    paths.MODEL_LINK.parent.mkdir(parents=True, exist_ok=True)
    paths.MODEL_RECORD.unlink(missing_ok=True)
    for link, target in zip(_links_for(mmproj), targets, strict=True):
        replace_link(link, target)
    write_atomically(paths.MODEL_RECORD, _record_of(user, model, mmproj))
    return True


def is_linked(user: users.User, model: str, mmproj: str) -> bool:
    """Tell whether the links already lead to this user's copy of these files."""
    stored = paths.MODEL_RECORD.read_bytes() if paths.MODEL_RECORD.exists() else b""
    is_recorded = stored == _record_of(user, model, mmproj)
    return is_recorded and all(map(os.path.exists, _links_for(mmproj)))


def _record_of(user: users.User, model: str, mmproj: str) -> bytes:
    return f"version=1\nuser={user.pw_name}\nmodel={model}\nmmproj={mmproj}\n".encode()


def _links_for(mmproj: str) -> list[Path]:
    return [paths.MODEL_LINK, *([paths.MMPROJ_LINK] if mmproj else [])]
