import importlib.util
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.provision.environment import ensure_environment
from gemma3n_setup.provision.failures import explain_failure
from tests.lab.login import free_port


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
    assert not (folder / "marker").exists()
    assert not (folder / "built-from").exists()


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
