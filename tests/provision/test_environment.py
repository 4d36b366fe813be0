import importlib.util
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.provision.ansible.failures import explain_failure
from gemma3n_setup.provision.bootstrap.environment import ensure_environment
from tests.lab.login import free_port

SITE = "lib/python3.11/site-packages"


@pytest.mark.slow
def test_an_environment_is_reused_until_it_is_stale(tmp_path, capsys):
    folder, requirements = tmp_path / "a folder", tmp_path / "requirements.txt"
    requirements.write_text("# nothing\n")
    python = ensure_environment(folder, requirements)
    assert (
        subprocess.check_output([python, "-c", "import sys; print(sys.prefix)"], text=True)
        == f"{folder}\n"
    )
    said = capsys.readouterr()
    assert (said.out, "Installing" in said.err) == ("", True)

    (folder / "marker").touch()
    ensure_environment(folder, requirements)
    assert (folder / "marker").exists()

    requirements.write_text("unhashed==1\n")
    with pytest.raises(Failure, match="Could not install"):
        ensure_environment(folder, requirements, {"PIP_NO_INDEX": "1"})
    assert (folder / "marker").exists()
    assert str(folder) in subprocess.check_output([folder / "bin/pip", "--version"], text=True)


@pytest.fixture
def untrusted_port(tmp_path):
    pem = tmp_path / "self-signed.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.slow
def test_an_untrusted_index_is_told_from_an_absent_one(tmp_path, untrusted_port):
    (requirements := tmp_path / "requirements.txt").write_text(f"a==1 --hash=sha256:{'0' * 64}\n")
    for port, cause in (
        (untrusted_port, "a server's certificate is not trusted"),
        (free_port(), "a download failed"),
    ):
        index = {"PIP_INDEX_URL": f"https://127.0.0.1:{port}/simple", "PIP_RETRIES": "1"}
        with pytest.raises(Failure) as failure:
            ensure_environment(tmp_path / "env", requirements, index)
        assert explain_failure("Install", str(failure.value)).cause == cause


def test_a_missing_venv_module_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "ensurepip")
    (tmp_path / "requirements.txt").touch()
    with pytest.raises(Failure, match=r"apt install python3\.\d+-venv"):
        ensure_environment(tmp_path / "env", tmp_path / "requirements.txt")


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, "set PIP_CERT to its CA bundle"),
        ({"SUDO_USER": "ada"}, "sudo dropped it"),
        ({"SUDO_USER": "ada", "PIP_CERT": "/etc/ca.pem"}, "PIP_CERT names /etc/ca.pem"),
    ],
)
def test_the_advice_on_a_certificate_fits_the_caller(tmp_path, monkeypatch, variables, advice):
    refused = process.Finished(1, "", "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed")
    monkeypatch.setattr(process, "run", lambda *_, **__: refused)
    (tmp_path / "requirements.txt").touch()
    with pytest.raises(Failure, match=advice):
        ensure_environment(tmp_path / "env", tmp_path / "requirements.txt", variables)


@pytest.fixture
def pip(monkeypatch):
    """Stand in for venv and pip. Set `status` to make pip fail, and read its `commands`."""

    def run(command, *_, **__):
        stand_in.commands.append(command)
        if "venv" not in command:
            return process.Finished(stand_in.status, "", stand_in.said)
        folder = Path(command[-1])
        for name in ("bin/python", f"{SITE}/rich/table.py", f"{SITE}/rich/__pycache__/a"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        (folder / "bin/pip").write_text(f"#!{folder}/bin/python\n")
        return process.Finished(0, "", "")

    stand_in = SimpleNamespace(status=0, said="", commands=[])
    monkeypatch.setattr(process, "run", run)
    return stand_in


@pytest.fixture
def requirements(tmp_path):
    (tmp_path / "requirements.txt").touch()
    return tmp_path / "requirements.txt"


@pytest.mark.parametrize("lost", ["rich", "rich/table.py"])
def test_a_lost_package_is_named_and_comes_back(tmp_path, pip, requirements, capsys, lost):
    folder = tmp_path / "env"
    ensure_environment(folder, requirements)
    shutil.rmtree(folder / SITE / "rich/__pycache__")
    ensure_environment(folder, requirements)
    assert capsys.readouterr().err.count("Installing") == 1

    (folder / SITE / lost).rename(tmp_path / "elsewhere")
    ensure_environment(folder, requirements)
    assert capsys.readouterr().err.startswith(f"{lost} is missing from {folder}")
    assert (folder / SITE / "rich/table.py").exists()


def test_a_failed_rebuild_leaves_the_old_environment(tmp_path, pip, requirements):
    folder = tmp_path / "env"
    ensure_environment(folder, requirements)
    (folder / "contents.json").unlink()  # as version 0.1.0 built it
    (folder / "old").touch()
    before = sorted(tmp_path.rglob("*"))

    requirements.write_text("newer")
    pip.status, pip.said = 1, "OSError: [Errno 28] No space left on device"
    with pytest.raises(Failure, match=f"No space left on device. Free some space in {tmp_path} "):
        ensure_environment(folder, requirements)
    assert sorted(tmp_path.rglob("*")) == before

    pip.status = 0
    assert ensure_environment(folder, requirements) == folder / "bin/python"
    assert not (folder / "old").exists()
    assert (folder / "bin/pip").read_text() == f"#!{folder}/bin/python\n"


def test_pip_takes_only_wheels_with_their_hashes(tmp_path, pip, requirements):
    ensure_environment(tmp_path / "env", requirements)
    assert {"--require-hashes", "--only-binary=:all:"} <= set(pip.commands[-1])
