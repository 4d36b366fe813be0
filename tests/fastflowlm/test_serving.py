"""`serve` and `chat` with --device npu, against a stand-in flm on a machine with no NPU."""

import json
import shutil
import subprocess
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import openai
import pytest

from gemma3n_setup.common.activity.witness import Testimony
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.fastflowlm import asking, installation, server
from gemma3n_setup.inference.proofs import fastflowlm as proof
from gemma3n_setup.inference.proofs import grading
from gemma3n_setup.profiles.profile import Profile

ON_NPU = ("--device=npu", "--model=gemma4-it:e2b")
ASKED = [{"role": "user", "content": "What is 3 times 5?"}]


def status_of(address, body=None, **headers):
    try:
        return urlopen(Request(address, body, headers), timeout=60).status
    except HTTPError as error:
        return error.status


def test_any_model_name_gets_the_served_model_and_downloads_nothing(base, serving, cli, tmp_path):
    with serving(*ON_NPU) as (about, endpoint):
        client = openai.OpenAI(base_url=endpoint, api_key="unused")
        reply = client.chat.completions.create(model="gemma3:1b", messages=ASKED)
        assert (reply.choices[0].message.content, reply.model) == ("15", "gemma4-it:e2b")
        assert [model.id for model in client.models.list()] == ["gemma4-it:e2b"]
        answer = cli("chat", "--json", "What is 4 times 4?").json
    assert (about["device"], answer["device"], answer["text"], answer["tokens"]) == (
        "npu",
        "npu",
        "16",
        1,
    )
    assert not (base / "downloaded").exists()
    log = (tmp_path / "log").read_text()
    assert ("has no Gemma 3n" in log, "times" in log) == (True, False)


def test_only_completions_pass_the_gate_and_none_from_a_foreign_page(base, serving):
    body = json.dumps({"messages": ASKED}).encode()
    with serving(*ON_NPU) as (_, endpoint):
        chat, root = f"{endpoint}/chat/completions", endpoint.removesuffix("/v1")
        assert status_of(chat, body, Origin="http://localhost:3000") == 200
        assert status_of(chat, body, Origin="https://example.com") == 403
        assert [status_of(f"{root}/api/{route}", body) for route in ("pull", "chat")] == [404, 404]
        assert [status_of(chat, bad) for bad in (b"[]", b"{", b"\xff", b"[" * 9999)] == [400] * 4
        assert status_of(chat, iter([body])) == 411
        assert status_of(chat, b"", **{"Content-Length": str(1 << 30)}) == 413


def test_flm_listens_on_loopback_and_cannot_download_even_when_asked_directly(base, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    with server.running(installation.require(Profile()), 512) as flm:
        with pytest.raises(Failure, match="Failed to load gemma3:1b"):
            asking.ask(flm.address, "gemma3:1b", "Hello", 1)
        started = subprocess.check_output(
            ["ps", "-wwo", "args=", str(flm.pid)], text=True, timeout=60
        )
    assert not (base / "downloaded").exists()
    assert ("--host 127.0.0.1" in started, "--cors 0" in started) == (True, True)
    assert [name for name in installation.offline_environment() if "proxy" in name.lower()] == [
        "all_proxy"
    ]


@pytest.mark.parametrize(
    ("fault", "said"),
    [("wrong", "said that 6 times 7 is '43'"), ("no-load", "Failed to load default model")],
)
def test_a_server_that_does_not_answer_rightly_is_not_served(base, cli, fault, said):
    (base / "fault").write_text(fault)
    done = cli("chat", "--device=npu", "Hello")
    assert (done.status, said in done.stderr) == (1, True), done.stderr


def test_a_model_that_is_too_new_is_named_though_flm_exits_0(base):
    next(base.glob("models/*/config.json")).write_text('{"flm_version": "9.0.0"}')
    assert "Please update FLM" in proof.prove(Profile()).detail


@pytest.mark.parametrize(("grade", "status"), [("not-used", "fail"), ("unknown", "pass")])
def test_a_right_answer_fails_only_if_the_counters_stood_still(grade, status):
    assert grading.graded(True, "", Testimony(grade, "")).status == status


def test_a_chat_that_is_too_long_is_told_so(base, cli):
    done = cli("chat", "--device=npu", "--context=512", stdin="word " * 600)
    assert (done.status, "larger --context" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("serve --device=npu --model=E2B", "it has no Gemma 3n"),
        (
            "serve --device=npu --model=gemma3:4b",
            "It has: gemma4-it:e2b. Get it with: flm pull gemma3:4b",
        ),
        ("serve --device=npu --host=0.0.0.0", "checks no API key"),
        ("serve --device=npu --embeddings", "are for llama.cpp"),
        ("chat --device=auto --cpu Hello", "--cpu does not go with --device auto"),
    ],
)
def test_what_the_npu_cannot_do_is_named(base, cli, arguments, said):
    assert said in cli(*arguments.split()).stderr


def test_without_flm_the_way_to_get_it_is_named(home, cli):
    done = cli("chat", "--device=npu", "Hello", GEMMA3N_FLM="/nowhere/flm")
    assert (done.status, "setup --with fastflowlm" in done.stderr) == (1, True)


def test_auto_takes_the_igpu_until_bench_has_measured(base, serving, tmp_path):
    with serving("--device=auto") as (about, _):
        assert about["model"] == "gemma-3n"
    assert "bench" in (tmp_path / "log").read_text()


def test_an_flm_that_a_container_engine_runs_is_not_judged(tmp_path):
    shutil.copy(shutil.which("sh"), tmp_path / "podman")
    for shell, is_judged in (("sh", True), (tmp_path / "podman", False)):
        with subprocess.Popen([shell, "-c", "read -r _"], stdin=subprocess.PIPE) as child:
            assert proof.flm_under(child.pid) == ({child.pid} if is_judged else set())
