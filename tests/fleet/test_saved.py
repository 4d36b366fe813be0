import msgspec
import pytest

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.provision.fleet import saved
from tests.machines import ready


def gather(folder, *names):
    for name in names:
        (folder / name).write_bytes(msgspec.json.encode(ready().snapshot))
    return saved.load(folder)


def test_no_host_is_lost_for_the_case_of_its_suffix(tmp_path):
    assert list(gather(tmp_path, "A.JSON", "b.json").examined) == ["A", "b"]


def test_two_files_for_one_host_are_named(tmp_path):
    with pytest.raises(BadInput, match="name the same host"):
        gather(tmp_path, "lab 1.json", "lab%201.json")
