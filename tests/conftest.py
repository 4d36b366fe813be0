import json
import os
import subprocess

import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from hypothesis import settings

from gemma3n_setup.common import paths
from gemma3n_setup.common.itself import own_command
from gemma3n_setup.inference.llama_cpp import runtime
from gemma3n_setup.profiles.profile import Profile
from tests.debian_unstable import why_no_stand_in
from tests.documents import require_its_schema
from tests.lab.host import why_no_lab
from tests.local_server import DEAD_MIRROR, serving
from tests.random_models import E2B, write_model
from tests.trained_model import trained_gguf
from tests.upstream_runtime import profile_with, stand_in_archive

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A deadline includes the test's fixtures, and with cold caches those build whole machines.
SECONDS_FOR_MARK = {"slow": 3600, "lab": 3600, "vm": 4 * 3600}

for variable in ("SUDO_USER", "DOAS_USER"):  # the lab is run through sudo
    os.environ.pop(variable, None)
os.environ.pop("GEMMA3N_RUNTIME", None)
os.environ["GEMMA3N_MIRROR"] = DEAD_MIRROR


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow container tests")
    parser.addoption("--vm", action="store_true", help="also run the QEMU test")


def pytest_collection_modifyitems(config, items):
    no_lab = why_no_lab()
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if allowed := [SECONDS_FOR_MARK[mark] for mark in marks & SECONDS_FOR_MARK.keys()]:
            item.add_marker(pytest.mark.timeout(max(allowed)))
        if "vm" in marks and not config.option.vm:
            item.add_marker(pytest.mark.skip(reason="the QEMU run needs tests/run --vm"))
        elif "slow" in marks and not config.option.full:
            item.add_marker(pytest.mark.skip(reason="slow tests need tests/run --full"))
        elif marks & {"lab", "vm"} and no_lab:
            if os.environ.get("LAB_REQUIRED"):
                raise pytest.UsageError(no_lab)
            item.add_marker(pytest.mark.skip(reason=f"{no_lab}: use sudo tests/run --lab"))


class Result:
    def __init__(self, done):
        self.status, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr
        assert "Traceback" not in self.stderr, self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, stdin="", seconds=300, **variables):
        done = subprocess.run(
            [*own_command(), *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, "COLUMNS": "200", **variables},
            timeout=seconds,
            check=False,
        )
        if "--json" in arguments and done.stdout:
            require_its_schema(arguments, json.loads(done.stdout))
        return Result(done)

    return run


@pytest.fixture(scope="session")
def llama_server():
    """The server of conda-forge's build, which is kept between runs."""
    found = runtime.find_server(Profile(runtime="conda-forge"))
    return found or runtime.install(runtime.user_prefix())


@pytest.fixture(scope="session")
def upstream_archive():
    """Debian's build of llama.cpp, packed as upstream packs its own."""
    if reason := why_no_stand_in():
        (pytest.fail if os.environ.get("LAB_REQUIRED") else pytest.skip)(reason)
    return stand_in_archive()


@pytest.fixture(scope="session")
def newer_llama_server(upstream_archive, tmp_path_factory):
    """The server of that archive, as the tool installs it from a local address."""
    with serving(upstream_archive.parent) as address:
        profile = profile_with(upstream_archive, address, runtime="upstream")
        return runtime.install_best(tmp_path_factory.mktemp("newer"), profile, pytest.fail)


@pytest.fixture(scope="session")
def one_thread_server(newer_llama_server, tmp_path_factory):
    """That server on one thread. Beside the lab, two would mostly wait for each other."""
    wrapper = tmp_path_factory.mktemp("one-thread") / "llama-server"
    wrapper.write_text(f'#!/bin/sh\nexec {newer_llama_server} "$@" --threads 1\n')
    wrapper.chmod(0o755)
    return wrapper


@pytest.fixture(params=["llama_server", "newer_llama_server"], ids=["conda-forge", "upstream"])
def either_server(request):
    """The server of each pinned build in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def hollow_e2b(tmp_path_factory):
    """E2B's tensors, all zero."""
    path = write_model(tmp_path_factory.mktemp("e2b") / "e2b.gguf", E2B, hollow=True)
    yield path
    path.unlink()  # or its zeros would stay in the page cache


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user with no models and no tuning results, and with the runtime that is here."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(paths.cache().parent))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home/hub"))
    for variable in ("HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """E4B's 35 layers, 256 wide, in Q4_K_M's mix of types."""
    return write_model(tmp_path_factory.mktemp("model") / "small.gguf")


@pytest.fixture(scope="session")
def trained_model(request):
    """SmolLM2, which is small and can answer simple questions."""
    try:
        return trained_gguf()
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        give_up = pytest.fail if request.config.option.full else pytest.skip
        return give_up(f"the hub does not give the trained model: {error}")
