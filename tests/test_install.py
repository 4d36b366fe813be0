"""Each way of installing the tool, with this machine's Python. The lab does the same with its own."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from scripts.generated import product_files
from tests.installing import ROUTES, script_for
from tests.lab.login import copy_repository


def run(*command, **variables):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, env=clean | variables, capture_output=True, text=True, timeout=1800, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installing")
    copy_repository(folder / "source")
    return folder


def test_a_wheel_made_from_the_sdist_has_every_file(work):
    run(sys.executable, "-m", "venv", work / "builder")
    run(work / "builder/bin/pip", "install", "--quiet", "build")
    run(work / "builder/bin/python", "-m", "build", "--outdir", work / "built", work / "source")
    packed = zipfile.ZipFile(*work.glob("built/*.whl")).namelist()
    assert product_files.listed(work / "source") - {*packed} == set()


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_it_works_outside_the_clone(work, route):
    printed = run(
        "bash", "-ec", script_for(route, work / "source", work), XDG_CACHE_HOME=str(work / "cache")
    )
    smoke, doctor = map(json.loads, printed.splitlines())
    assert {stage["status"] for stage in smoke["stages"]} == {"pass"}
    assert doctor["checks"][0]["id"] == "hardware"
    if route == "pip-wheel":
        tops = {
            name.partition("/")[0] for name in zipfile.ZipFile(*work.glob("dist/*.whl")).namelist()
        }
        assert {top for top in tops if "dist-info" not in top} == {
            "gemma3n_setup",
            "ansible_collections",
        }
        syntax = (work / route / "bin/ansible-playbook", "--syntax-check", "gemma3n.setup.site")
        assert "site-packages/ansible_collections" in run(*syntax, ANSIBLE_HOME=str(work))
