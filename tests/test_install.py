"""Each way of installing the tool works outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from tests.lab.login import copy_repository

pytestmark = pytest.mark.slow


def run(*command, cwd, **variables):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command,
        cwd=cwd,
        env=clean | variables,
        capture_output=True,
        text=True,
        timeout=900,
        check=True,
    )


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "a clone"
    copy_repository(folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=all"]):
        run("git", *command, cwd=folder)
    return folder


def passes(smoke):
    return {stage["status"] for stage in json.loads(smoke.stdout)["stages"]} == {"pass"}


def test_the_launcher_from_nothing(tmp_path, clone):
    arguments = ("smoke", "--cpu", "--yes", "--json")
    smoke = run(
        clone / "gemma3n-setup", *arguments, cwd=tmp_path, XDG_CACHE_HOME=str(tmp_path / "cache")
    )
    assert passes(smoke)
    assert "about 200 MB" in smoke.stderr
    assert run("git", "status", "--porcelain", "--ignored", cwd=clone).stdout == ""


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_pip(tmp_path, clone, route):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, source = tmp_path / "env/bin/pip", f"git+{clone.as_uri()}"
    if route == "wheel":
        run(pip, "install", "build", cwd=tmp_path)
        run(tmp_path / "env/bin/python", "-m", "build", clone, cwd=tmp_path)  # by way of the sdist
        (source,) = clone.glob("dist/*.whl")
        tops = {name.partition("/")[0] for name in zipfile.ZipFile(source).namelist()}
        assert {top for top in tops if "dist-info" not in top} == {
            "gemma3n_setup",
            "ansible_collections",
        }
    run(pip, "install", source, cwd=tmp_path)

    assert passes(run("env/bin/gemma3n-setup", "smoke", "--cpu", "--yes", "--json", cwd=tmp_path))
    run("env/bin/gemma3n-setup", "doctor", "--from", "example:strix-point-ready", cwd=tmp_path)
    syntax = ("env/bin/ansible-playbook", "--syntax-check", "gemma3n.setup.site")
    assert (
        "site-packages/ansible_collections"
        in run(*syntax, cwd=tmp_path, ANSIBLE_HOME=str(tmp_path)).stdout
    )
