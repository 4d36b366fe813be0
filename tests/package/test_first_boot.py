"""The first boot's script and recipes, with a stand-in for setup that exits as it is told."""

import hashlib
import os
import shutil
import subprocess

import pytest
import yaml

from tests.first_boot import FIRST_BOOT, filled_in
from tests.local_server import serving


@pytest.fixture
def programs(tmp_path):
    """Return a function that puts a script first on the PATH, and an environment with that PATH."""

    def add(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    (tmp_path / "calls").touch()
    return add, {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CALLS": str(tmp_path / "calls")}


@pytest.fixture
def boot(tmp_path, programs):
    """Run the script, and return its status, whether it left the marker, and every setup so far."""
    add, variables = programs

    def boot(ending, **settings):
        add("gemma3n-setup", f'echo "$*" >>"$CALLS"; {ending}')
        given = {"STATE_DIRECTORY": str(tmp_path), "SETUP_USER": "root", **settings}
        done = subprocess.run(
            [FIRST_BOOT / "first-boot"], env=variables | given, timeout=60, check=False
        )
        calls = (tmp_path / "calls").read_text().splitlines()
        return done.returncode, (tmp_path / "done").exists(), calls

    return boot


@pytest.mark.parametrize(
    ("setups", "reboot", "status", "is_done"),
    [
        (0, "later", 0, True),
        (3, "now", 0, True),
        (3, "later", 0, False),
        (1, "now", 1, False),
        (2, "now", 2, False),
    ],
)
def test_the_marker_follows_how_setup_ended(boot, setups, reboot, status, is_done):
    call = f"setup --yes --user=root --profile=/a b.toml --reboot={reboot}"
    ended = boot(f"exit {setups}", SETUP_REBOOT=reboot, SETUP_PROFILE="/a b.toml")
    assert ended == (status, is_done, [call])


def test_no_reboot_is_allowed_unless_the_settings_say_so(boot):
    assert boot("exit 0")[2] == ["setup --yes --user=root --profile=default --reboot=later"]


def test_a_crash_counts_as_a_try_and_three_are_the_limit(boot):
    for _ in range(3):
        boot("kill -KILL $PPID")
    status, is_done, calls = boot("exit 0")
    assert (status, is_done, len(calls)) == (2, False, 3)


@pytest.mark.parametrize(
    ("settings", "status", "complaint"),
    [
        ({"SETUP_USER": ""}, 2, "SETUP_USER"),
        ({"SETUP_REBOOT": "yes"}, 2, "must be now or later"),
        ({"SETUP_USER": "not-made-yet"}, 1, "not-made-yet does not exist"),
    ],
)
def test_setup_waits_for_its_settings_and_its_user(
    boot, tmp_path, capfd, settings, status, complaint
):
    assert boot("exit 0", **settings) == (status, False, [])
    assert complaint in capfd.readouterr().err
    assert not (tmp_path / "tries").exists()


@pytest.mark.skipif(not shutil.which("curl"), reason="it needs curl")
@pytest.mark.parametrize("recipe", ["cloud-init", "autoinstall"])
@pytest.mark.parametrize("is_changed", [False, True])
def test_a_recipe_installs_only_the_package_with_its_sum(tmp_path, programs, recipe, is_changed):
    add, variables = programs
    for name in ("apt-get", "systemctl"):
        add(name, f'echo {name} >>"$CALLS"')
    add("curtin", 'shift 2; exec "$@"')
    (tmp_path / "a.deb").write_bytes(b"changed" if is_changed else b"built")
    with serving(tmp_path) as address:
        text = filled_in(recipe, f"{address}/a.deb", hashlib.sha256(b"built").hexdigest())
        text = text.replace("/target", "").replace("=/root/", f"={tmp_path}/")
        document = yaml.safe_load(text)
        script = (document.get("runcmd") or document["autoinstall"]["late-commands"])[0]
        done = subprocess.run(["sh", "-c", script], env=variables, timeout=60, check=False)
    was_installed = "apt-get" in (tmp_path / "calls").read_text()
    assert (done.returncode, was_installed) == ((1, False) if is_changed else (0, True))
