"""Real systemd, llama.cpp and XRT, with a quantised model on the simulated NPU and iGPU."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from gemma3n_setup.inference.llama_cpp import server_log
from tests.hub import local_hub
from tests.lab.endpoint import streamed
from tests.lab.footprint import assert_undo_restores
from tests.lab.login import free_port
from tests.lab.profiles import lab_profile
from tests.random_models import E2B, write_model

pytestmark = pytest.mark.lab
SHORT = "--model tiny --prompt-tokens 40 --decode-tokens 2 --repeats 2"


def service(report):
    return next(check for check in report["checks"] if check["id"] == "service")


def exposure(machine):
    """Return systemd's score for the service, from 0 for a sealed one to 10."""
    report = machine.ssh("systemd-analyze security gemma3n-serve").stdout
    score = float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1])
    print(f"exposure: {score}")
    return score


def chat_with_service(machine):
    """Return an answer that only the service can have given, since chat finds no GPU itself."""
    return machine.tool("chat Hi --max-tokens 3", prefix="VK_DRIVER_FILES=/none")


def give(machine, model, name):
    (machine.disk.root / "home/lab" / name).write_bytes(model.read_bytes())


@pytest.mark.slow
def test_the_installed_service_comes_back_after_a_restart(
    journey, machine, small_model, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port = free_port()
    give(machine, small_model, "100% $HOME é.gguf")
    machine.ssh("""printf 'open-sesame\\r\\n' >~/'my "key" 100% $HOME é'""")
    given = f"--model ~/100*.gguf --api-key-file ~/my* --port {port} --context 512"
    installed = machine.tool(f"serve --install --yes {given}")
    assert re.search(rf":{port}/v1, 36/36 layers on ", service(installed)["summary"])
    answer = streamed(port, "open-sesame")
    assert answer
    shown = "pgrep -u lab llama-server; systemctl show --property=LimitMEMLOCK gemma3n-serve"
    assert "LimitMEMLOCK=infinity" in machine.ssh(shown).stdout
    assert machine.tool("plan")["steps"] == []

    machine.reboot()
    machine.ssh("timeout 600 sh -c 'until systemctl -q is-active gemma3n-serve; do sleep 1; done'")
    assert streamed(port, "open-sesame") == answer

    machine.ssh("sudo systemctl stop gemma3n-serve")
    assert machine.tool("doctor --quick")["warnings"] == ["service-not-running"]
    assert machine.tool("doctor --quick --fix --yes")["warnings"] == []
    machine.ssh(
        "sudo systemctl set-environment VK_DRIVER_FILES=/none; sudo systemctl restart gemma3n-serve"
    )
    assert machine.tool("doctor --quick")["warnings"] == ["service-on-cpu"]

    assert_undo_restores(machine, journey.footprint)
    assert machine.ssh("pgrep llama-server", check=False).stdout == ""


@pytest.mark.slow
def test_a_service_for_the_network_gets_its_key_and_its_flags(machine, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port = free_port()
    given = f"--model tiny --host 0.0.0.0 --port {port} --metrics -- --alias '100%,$HOME'"
    ending = machine.ssh(f"./gemma3n-setup serve --install --yes {given}").stdout
    assert re.search(rf"serving at http://0.0.0.0:{port}/v1, 26/26 layers.*\n.* chat\n$", ending)
    assert "--quick" not in ending
    assert exposure(machine) <= 3.0
    assert streamed(port, machine.ssh("cat ~/.local/state/*/api-key").stdout.strip())
    assert chat_with_service(machine)["device"] == "igpu"
    assert "--alias 100%,$HOME" in machine.ssh("pgrep --list-full llama-server").stdout
    assert machine.ssh("sudo find /home/lab ! -user lab").stdout == ""
    assert machine.tool("plan")["steps"] == []


def test_a_profile_ends_setup_with_an_endpoint(machine, small_model, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port = free_port()
    with local_hub() as hub:
        hub.files["someone/models"] = {"small.gguf": small_model.read_bytes()}
        hub.gated["someone/models"] = "t"
        more = f"[model]\nname = 'someone/models'\n[service]\nenable = true\nport = {port}"
        setup = f"setup --yes --profile {lab_profile(machine, more=more)}"
        ending = machine.tool(setup, prefix=f"HF_ENDPOINT={hub.address} HF_HOME=~/hub HF_TOKEN=t")
    assert (ending["doctor"]["verdict"], service(ending["doctor"])["status"]) == ("ready", "pass")
    assert streamed(port)
    assert machine.ssh("readlink /var/lib/gemma3n-setup/models/*.gguf").stdout.startswith(
        "/home/lab/hub/"
    )
    assert machine.ssh("sudo find /home/lab ! -user lab").stdout == ""
    assert machine.tool("setup --yes")["changed"] == []

    assert exposure(machine) <= 3.0
    machine.ssh("sudo systemctl restart gemma3n-serve")
    answer = chat_with_service(machine)
    assert (answer["device"], answer["tokens"]) == ("igpu", 3)
    inside = "sudo nsenter --mount --target $(systemctl show -P MainPID gemma3n-serve)"
    assert "Read-only" in machine.ssh(f"{inside} touch ~/x", check=False).stderr
    beside = machine.ssh("./gemma3n-setup serve --model tiny", check=False)
    assert "port of gemma3n-serve.service" in beside.stderr

    machine.tool("serve --uninstall --yes")
    assert (
        machine.ssh(
            "pgrep llama-server; find /etc/systemd -name 'gemma3n-serve*'", check=False
        ).stdout
        == ""
    )
    assert machine.tool("plan")["steps"] == []


@pytest.mark.slow
def test_ctrl_c_ends_a_models_download_and_the_next_run_resumes_it(machine):
    with local_hub() as hub, ThreadPoolExecutor() as background:
        model = machine.disk.root / "srv/m.gguf"
        write_model(model)
        hub.files["someone/models"] = {"small.gguf": model.read_bytes()}
        hub.stall_at = model.stat().st_size - 1
        profile = lab_profile(machine, more="[model]\nname = 'someone/models'")
        setup, prefix = f"setup --yes --profile {profile}", f"HF_ENDPOINT={hub.address}"
        first = background.submit(machine.ssh, f"{prefix} ./gemma3n-setup {setup}", check=False)
        assert hub.stalled.wait(300)
        machine.ssh("sudo pkill -INT --newest --uid root -f 'internal converg[e]'")
        assert first.result().returncode == 130
        assert machine.ssh("pgrep -f 'obtain-mode[l]'", check=False).stdout == ""
        assert len(hub.ranges) == 1  # it did not wait for the stall to end, and try again

        hub.stall_at = None
        machine.tool(setup, prefix=prefix)
    assert hub.ranges[-1] > 0
    machine.ssh("cmp /srv/m.gguf /var/lib/gemma3n-setup/models/*.gguf")


@pytest.mark.slow
def test_the_doctor_runs_a_quantised_model_on_both_devices(machine, small_model):
    give(machine, small_model, "small.gguf")
    report = machine.tool("doctor --model ../small.gguf", prefix="sudo -E")
    assert (report["verdict"], report["smoke"]["model"]) == ("ready", "small.gguf")


@pytest.mark.slow
def test_bench_and_tune_on_all_three_routes(machine):
    report = machine.tool(f"bench {SHORT} --energy-seconds 1")
    assert [one["status"] for one in report["results"]] == ["measured"] * 3
    tuned = machine.tool(f"tune {SHORT} --budget 3m")
    assert "26/26 layers" in tuned["trials"][0]["detail"]
    assert "it prefills" in tuned["npu"]


@pytest.mark.slow
@pytest.mark.parametrize(("context", "budget"), [(4096, "4 GB"), (32768, "4 GB"), (4096, "800 MB")])
def test_fit_is_within_a_tenth_of_the_igpus_buffers(machine, context, budget):
    # lavapipe cannot hold an output matrix of the real vocabulary.
    write_model(machine.disk.root / "srv/m.gguf", E2B._replace(vocabulary=32768), hollow=True)
    machine.ssh("cat >~/p.toml", stdin=f"budgets.vram = {json.dumps(budget)}")
    (fit,) = machine.tool(
        f"model fit /srv/m.gguf --context {context} --kv-type f16 --profile ~/p.toml"
    )["models"]
    flags = f"-c {context} -ngl {fit['gpu_layers']} -np 1 --fit off -lv 4 --port {free_port()}"
    start = f"/opt/gemma3n-setup/runtime/*/bin/llama-server -m /srv/m.gguf {flags} >~/log 2>&1 &"
    wait = "timeout 600 sh -c 'until grep -q \"reserve took\" ~/log; do sleep 1; done'; kill -9 $!; cat ~/log"
    reported = server_log.buffer_bytes(machine.ssh(f"{start}\n{wait}").stdout)
    on_igpu = sum(size for (place, _), size in reported.items() if place == "igpu")
    assert sum(fit["igpu_bytes"].values()) == pytest.approx(on_igpu, rel=0.1)
    assert fit["igpu_bytes"]["kv"] == reported["igpu", "kv"]


@pytest.mark.slow
def test_a_budget_that_leaves_the_igpu_nothing_is_never_shown_as_the_igpu(machine):
    machine.ssh("cat >~/p.toml", stdin="budgets.vram = '0 GB'")
    report = machine.tool(f"bench {SHORT} --energy-seconds 1 --profile ~/p.toml")
    assert [one["status"] for one in report["results"]] == ["measured", "not-run", "not-run"]
    serving = (
        f"timeout 25 ./gemma3n-setup serve --model tiny --port {free_port()} --profile ~/p.toml"
    )
    assert "FALLEN BACK" in machine.ssh(f"{serving} 2>&1 | grep -m1 WARNING", check=False).stdout
