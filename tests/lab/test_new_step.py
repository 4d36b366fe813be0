"""Following CONTRIBUTING.md gives a step with preflight, a tag and undo."""

import os
import re
import sys

import pytest

from tests import docs
from tests.lab.commands import USERS_PYTHON, ansible
from tests.lab.host import run
from tests.lab.login import CLONE

pytestmark = [pytest.mark.lab, pytest.mark.slow]
SETTING = "/etc/profile.d/xrt-headers.sh"


def follow_the_page(clone):
    page = docs.CLONE / "CONTRIBUTING.md"
    for block in (*docs.blocks(page, "python"), *docs.blocks(page, "yaml")):
        name, text = re.fullmatch(r"# (\S+)\n(.*)", block, re.DOTALL).groups()
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(text)
    catalogue = clone / "provision/steps/catalogue.py"
    text = catalogue.read_text().replace("    xrt,\n", "    xrt,\n    xrt_headers,\n")
    catalogue.write_text(text.replace("boot_trial.KIND,", "xrt_headers.KIND, boot_trial.KIND,"))
    there = {"cwd": clone, "env": os.environ | {"PYTHONPATH": f"{clone}/src:{clone}"}}
    run(sys.executable, "scripts/regenerate.py", **there)
    run(sys.executable, "-m", "pytest", "tests/provision/test_xrt_headers.py", **there)


def test_the_documented_step_has_preflight_a_tag_and_undo(machine):
    follow_the_page(machine.disk.root / CLONE.lstrip("/"))
    site = "gemma3n.setup.site -e '{gemma3n_users: [lab]}'"
    # The clone has changed, so root's copy is replaced, and Ansible must not run from that.
    machine.ssh(ansible(f"{site} --tags update", USERS_PYTHON))
    assert [step["id"] for step in machine.tool("plan")["steps"]] == ["xrt_headers"]

    machine.ssh("sudo apt-mark hold libxrt-dev")
    refused = machine.tool("setup --yes", status=1)["failure"]
    assert "Check the machine, and download the packages" in refused["task"]
    machine.ssh("sudo apt-mark unhold libxrt-dev")

    machine.ssh(ansible(f"{site} --tags xrt_headers"))
    machine.ssh(f"test -d /usr/include/xrt; test -e {SETTING}")
    assert machine.tool("plan")["steps"] == []

    undone = {step["name"] for step in machine.tool("undo --yes")["steps"]}
    assert {"libxrt-dev", SETTING} <= undone
    machine.ssh(f"test ! -d /usr/include/xrt; test ! -e {SETTING}")
