"""A manifest that kit make wrote, with one file of each kind left in. Never edit it to pass."""

import json
import shutil
from pathlib import Path

import msgspec

from gemma3n_setup.provision.kit.checking import problems_in
from gemma3n_setup.provision.kit.manifest import open_kit
from tests.documents import validator
from tests.released.test_released import holds

FIRST = Path(__file__).with_name("kit-1.json")


def test_a_kits_manifest_opens_whole_and_can_be_checked(tmp_path):
    shutil.copy(FIRST, tmp_path / "kit.json")
    stored, kit = json.loads(FIRST.read_text()), open_kit(tmp_path)
    validator("kit").validate(stored)
    assert holds(json.loads(msgspec.json.encode(kit.manifest)), stored)
    assert {one.file: one.state for one in problems_in(kit)} == dict.fromkeys(
        stored["files"], "missing"
    )
