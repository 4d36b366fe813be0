import functools
import http.server
import threading

import pytest

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference import runtime
from gemma3n_setup.profiles.knowledge import runtime_lock


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "mirror/linux-64").mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_tampered_package_installs_nothing(tmp_path, mirror):
    (tmp_path / "mirror" / runtime_lock().packages[0].file).write_bytes(b"something else")
    with pytest.raises(Failure, match="pinned SHA-256"):
        runtime.install(tmp_path / "cache/llama", mirror)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == [".llama.lock"]


def test_a_missing_package_is_named(tmp_path, mirror):
    with pytest.raises(Failure, match=r"_openmp_mutex.*HTTP 404"):
        runtime.install(tmp_path / "cache/llama", mirror)
