"""What bench stored in the lab, with stand-ins. Never edit the file to pass."""

import json
from pathlib import Path

import msgspec

from gemma3n_setup.inference.speed.device_choice import compare
from gemma3n_setup.inference.speed.measurements import read_measurements
from tests.documents import validator
from tests.released.test_released import holds

FIRST = Path(__file__).with_name("measurements-1.json")


def test_stored_measurements_open_whole_and_mean_what_they_meant():
    stored, opened = json.loads(FIRST.read_text()), read_measurements(FIRST)
    validator("measurements").validate(stored)
    assert holds(json.loads(msgspec.json.encode(opened)), stored)
    choice = compare(opened.of("igpu"), opened.of("npu"), "energy")
    assert (choice.device, "15.8 J on the NPU" in choice.reason) == ("npu", True)
