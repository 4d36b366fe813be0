"""The real Ansible, examining this machine under many names. Nothing here changes it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ansible_collections.gemma3n.setup.plugins.module_utils.host import VERSION
from gemma3n_setup import __version__
from gemma3n_setup.common.itself import own_command

COLLECTION = Path(__file__).parents[2] / "playbooks"


@pytest.fixture(autouse=True)
def private_settings(tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "ANSIBLE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.chdir(tmp_path)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def ansible(*arguments, **options):
    command = [sys.executable, "-m", "ansible", *map(str, arguments)]
    return subprocess.run(
        command, input="", capture_output=True, text=True, timeout=120, check=False, **options
    )


def test_a_folder_with_ini_a_script_and_a_vault_and_hosts_that_fail(cli, tmp_path):
    folder, password = tmp_path / "inventory", tmp_path / "password"
    (folder / "group_vars").mkdir(parents=True)
    hang, old = (
        script(tmp_path / "hang", "exec sleep 60"),
        script(tmp_path / "old", "echo 'python3: not found' >&2; exit 127"),
    )
    (folder / "hosts").write_text(
        f"[lean]\nfirst\n[odd]\nhung ansible_shell_executable={hang}\nbare ansible_shell_executable={old}\n"
        "typo gemma3n_profile=minmal\nspared\n[all:vars]\nansible_connection=local\n"
    )
    script(folder / "dynamic", """echo '{"cloud": ["second"], "_meta": {"hostvars": {}}}'""")
    (folder / "group_vars/lean.yml").write_text(
        "gemma3n_profile: {extends: minimal, name: lean, proxy: 'http://me:hunter2@proxy'}"
    )
    password.write_text("open sesame")
    ansible("vault", "encrypt", "--vault-password-file", password, folder / "group_vars/lean.yml")

    arguments = ("-i", "inventory", "--limit", "!spared", "--host-timeout", 15, "--ask-vault-pass")
    done = cli(
        "fleet", "doctor", "--quick", *arguments, "--save", "kept", "--json", stdin="open sesame\n"
    )
    hosts, unreachable = done.json["hosts"], done.json["unreachable"]
    assert {name: report["profile"] for name, report in hosts.items()} == {
        "first": "lean",
        "second": "default",
    }
    assert (done.status, sorted(unreachable)) == (1, ["bare", "hung", "typo"])
    reasons = {"bare": "python3: not found", "hung": "15 second", "typo": "Did you mean minimal"}
    assert [name for name, reason in reasons.items() if reason not in unreachable[name]] == []

    assert cli("fleet", "doctor", "--from", "kept", "--json").json == done.json
    written = [*(tmp_path / "kept").iterdir(), *tmp_path.glob("XDG_CACHE_HOME/*/fleet/*")]
    assert len(written) == 4
    assert [
        path
        for path in written
        if b"hunter2" in path.read_bytes() or b"sesame" in path.read_bytes()
    ] == []


def test_an_interrupt_keeps_the_results_so_far(tmp_path):
    hang = script(tmp_path / "hang", f"touch {tmp_path}/reached; exec sleep 60")
    (tmp_path / "hosts").write_text(
        f"first\nhung ansible_shell_executable={hang}\n[all:vars]\nansible_connection=local"
    )
    command = [*own_command(), "fleet", "doctor", "--quick", "-i", "hosts", "--forks=1", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        while not (tmp_path / "reached").exists() and run.poll() is None:
            time.sleep(0.1)
        time.sleep(1)  # for the first host's result to be passed on
        run.send_signal(signal.SIGINT)
        document = json.loads(run.communicate(timeout=30)[0])
    assert (run.returncode, document["interrupted"]) == (130, True)
    assert (list(document["hosts"]), list(document["unreachable"])) == (["first"], ["hung"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["-i", "missing"], "There is no inventory"),
        (["-i", "a,", "--limit", "b"], "no hosts"),
        (["-i", "broken.yml"], "near line 3. YAML parsing failed"),
        (["-i", "hosts.txt"], "byte-order mark"),
    ],
)
def test_an_inventory_without_hosts_is_bad_input(cli, tmp_path, arguments, complaint):
    (tmp_path / "broken.yml").write_text("all:\n  hosts: [\n")
    (tmp_path / "hosts.txt").write_text("[empty]", encoding="utf-16")
    done = cli("fleet", "plan", *arguments)
    assert (done.status, complaint in done.stderr) == (2, True)


def test_the_galaxy_archive_is_documented_and_says_what_it_needs(tmp_path):
    assert f"version: {VERSION}\n" in (COLLECTION / "galaxy.yml").read_text()
    assert __version__ == VERSION
    ansible("galaxy", "collection", "build", shutil.copytree(COLLECTION, tmp_path / "source"))
    alone = {"env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    ansible("galaxy", "collection", "install", "--offline", *tmp_path.glob("*.tar.gz"), **alone)

    for kind, files in (("role", "roles/*"), ("module", "plugins/modules/*.py")):
        names = {f"gemma3n.setup.{path.stem}" for path in COLLECTION.glob(files)}
        assert (
            json.loads(ansible("doc", "--json", "-t", kind, *names, **alone).stdout).keys() == names
        )
    done = ansible("playbook", "gemma3n.setup.doctor", "-i", "here,", "-c", "local", **alone)
    assert f"needs the Python package gemma3n-setup {VERSION} on the controller" in done.stdout
