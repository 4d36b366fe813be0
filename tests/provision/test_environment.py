import hashlib
import importlib.util
import os
import shutil
import ssl
import subprocess
import sys
import threading
import venv
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.provision.ansible.failures import explain_failure
from gemma3n_setup.provision.bootstrap.environment import KEPT_WHEELS, ensure_environment
from gemma3n_setup.provision.bootstrap.unpacking import unpack_wheels
from tests.lab.login import free_port

SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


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
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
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
    monkeypatch.setattr(process, "first_to_fail", lambda *_, **__: refused)
    (tmp_path / "requirements.txt").touch()
    with pytest.raises(Failure, match=advice):
        ensure_environment(tmp_path / "env", tmp_path / "requirements.txt", variables)


@pytest.fixture
def pip(monkeypatch):
    """Stand in for pip. Set `status` to make it fail, and read its `commands`."""

    def run(commands, *_, **__):
        stand_in.commands += commands
        if stand_in.status:
            return process.Finished(stand_in.status, "", stand_in.said)
        wheels = Path(commands[0][-1].removeprefix("--dest="))
        locked_wheel(wheels, "rich", {"rich/table.py": "", "rich/__pycache__/a": ""})
        return None

    stand_in = SimpleNamespace(status=0, said="", commands=[])
    monkeypatch.setattr(process, "first_to_fail", run)
    return stand_in


@pytest.fixture
def requirements(tmp_path):
    (tmp_path / "requirements.txt").write_text("rich==1")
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
    assert subprocess.check_output([folder / "bin/rich"], text=True) == "rich\n"
    assert ".partial" not in (folder / "bin/activate").read_text()


def test_pip_takes_only_wheels_with_their_hashes(tmp_path, pip, requirements):
    ensure_environment(tmp_path / "env", requirements)
    assert {"--require-hashes", "--only-binary=:all:"} <= set(pip.commands[-1])


def locked_wheel(folder, name, more=None):
    """Write a wheel with a program, and with a module in a shared package. Return its lock."""
    about = f"{name}-1.dist-info"
    files = {
        f"shared/{name}.py": f"def main(): print({name!r})",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{name} = shared.{name}:main\n",
        f"{about}/RECORD": "",
    } | (more or {})
    with zipfile.ZipFile(path := folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return f"{name}==1 \\\n    --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}\n"


def test_the_work_of_several_pips_makes_one_environment(tmp_path, requirements, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    names, folder = ["one", "two", "three"], tmp_path / "a folder"
    lock = f"# made up\n--no-index\n--find-links={tmp_path}\n"
    lock += "".join(locked_wheel(tmp_path, name) for name in names)
    requirements.write_text(lock)
    ensure_environment(folder, requirements, {})
    said = [subprocess.check_output([folder / "bin" / name], text=True) for name in names]
    assert said == [f"{name}\n" for name in names]

    requirements.write_text(f"{lock}# again\n")
    with (tmp_path / "two-1-py3-none-any.whl").open("ab") as wheel:
        wheel.write(b"changed")
    with pytest.raises(Failure, match="Could not install"):
        ensure_environment(folder, requirements, {})


def test_a_folder_that_venv_refuses_is_named(tmp_path, requirements):
    with pytest.raises(Failure, match="a:b"):
        ensure_environment(tmp_path / "a:b/env", requirements)


@pytest.mark.parametrize("fault", ["", "changed", "missing"])
def test_spare_wheels_replace_the_index_only_if_they_are_the_locked_ones(
    tmp_path, requirements, fault
):
    (index := tmp_path / "index").mkdir()
    requirements.write_text(locked_wheel(index, "one"))
    from_index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)}
    ensure_environment(tmp_path / "users", requirements, from_index, keeps_wheels=True)
    (spare,) = (tmp_path / "users" / KEPT_WHEELS).glob("*.whl")
    if fault == "changed":
        with zipfile.ZipFile(spare, "a") as wheel:
            wheel.writestr("planted.pth", "import sys; sys.exit('planted')")
    elif fault == "missing":
        spare.unlink()
    else:
        shutil.rmtree(index)
    ensure_environment(tmp_path / "roots", requirements, from_index, spare_wheels=spare.parent)
    assert subprocess.check_output([tmp_path / "roots/bin/one"], text=True) == "one\n"


def test_a_mirror_that_is_set_for_pip_install_alone_is_used(tmp_path, requirements):
    requirements.write_text(locked_wheel(tmp_path, "one"))
    (tmp_path / "pip.conf").write_text(f"[install]\nno_index = yes\nfind-links =\n  {tmp_path}\n")
    ensure_environment(tmp_path / "env", requirements, {"PIP_CONFIG_FILE": f"{tmp_path}/pip.conf"})
    assert (tmp_path / "env/bin/one").exists()


def files_in(environment):
    """Map each installed file to its mode and, outside bin, its content. Skip pip's bookkeeping."""
    return {
        str(path.relative_to(environment)): (
            path.stat().st_mode,
            path.parent.name == "bin" or hashlib.sha256(path.read_bytes()).digest(),
        )
        for pattern in ("bin/*", "share/**/*", "lib/**/*")
        for path in environment.glob(pattern)
        if path.is_file()
        and not {"__pycache__", "RECORD", "INSTALLER", "REQUESTED", "direct_url.json"}
        & {*path.parts}
    }


def assert_unpacked_as_by_pip(wheels, folder):
    for name in ("ours", "pips"):
        venv.create(folder / name, symlinks=True)
    unpack_wheels(wheels, folder / "ours")
    installing = ["install", "--quiet", "--no-index", "--no-deps", "--no-compile", *wheels]
    pip = [sys.executable, "-m", "pip", "--python", folder / "pips/bin/python", *installing]
    subprocess.run(pip, check=True, timeout=600, env={"PIP_CONFIG_FILE": os.devnull})
    assert files_in(folder / "ours") == files_in(folder / "pips")


def test_a_wheels_files_land_where_pip_would_put_them(tmp_path):
    parts = {"scripts/where": "#!python\nimport sys; print(sys.prefix)", "data/share/man/one.1": ""}
    parts |= {"purelib/pure.py": "", "platlib/shared/plat.py": ""}
    locked_wheel(tmp_path, "one", {f"one-1.data/{name}": text for name, text in parts.items()})
    assert_unpacked_as_by_pip([*tmp_path.glob("*.whl")], tmp_path)
    moved = (tmp_path / "ours").rename(tmp_path / "O'Brien's $HOME")
    assert subprocess.check_output(["sh", moved / "bin/where"], text=True) == f"{moved}\n"


@pytest.mark.slow
def test_the_tools_own_libraries_are_unpacked_as_by_pip(tmp_path):
    lock = Path(__file__).parents[2] / "provision/bootstrap/requirements.txt"
    ensure_environment(tmp_path / "env", lock, compile_now=False, keeps_wheels=True)
    assert_unpacked_as_by_pip([*(tmp_path / "env" / KEPT_WHEELS).glob("*.whl")], tmp_path)
