"""The lab's NPU counts as the real driver does, and the smoke inference and `status` see that."""

import json

import pytest

from tests.lab.login import free_port

pytestmark = pytest.mark.lab
COUNT = "python3 -B tests/lab/guest/count_npu_work.py /lab/parts/kernels/npu2"
# Prints the status while a smoke inference waits for a hung NPU.
STATUS_BESIDE_A_WORKER = """
./gemma3n-setup smoke --only npu >/dev/null 2>&1 &
for _ in $(seq 60); do
    ./gemma3n-setup status --json >~/status.json
    grep -q '"contexts": 1' ~/status.json && break
    sleep 0.5
done
kill $!; cat ~/status.json
"""


@pytest.mark.parametrize("interface", [10, pytest.param(0, marks=pytest.mark.slow)])
def test_the_workers_own_counters_prove_the_prefill(machine, interface):
    (machine.state / "npu-interface").write_text(str(interface))
    (stage,) = machine.tool("smoke --only npu")["stages"]
    launches = stage["detail"].partition(" launches")[0].split()[-1]
    assert stage["ran_there"] == {
        "grade": "proven",
        "detail": f"its NPU completions rose by {launches}",
    }


@pytest.mark.slow
def test_the_simulated_driver_counts_a_workers_commands(machine):
    seen = json.loads(machine.ssh(COUNT).stdout)
    assert (seen["idle"][0], seen["working"]) == (
        "not-used",
        ["proven", "its NPU completions rose by 2"],
    )
    (context,) = seen["contexts"]
    assert (context["pid"], context["submissions"], context["completions"]) == (seen["pid"], 3, 3)
    assert (seen["old_interface"], seen["after_kill"]) == ([context], [])


@pytest.mark.slow
def test_status_shows_roots_verdict_and_an_npu_holder_to_the_user(machine):
    report = machine.tool("doctor", prefix="sudo -E")
    grades = [
        stage["ran_there"] and stage["ran_there"]["grade"] for stage in report["smoke"]["stages"]
    ]
    assert (report["verdict"], grades) == ("ready", ["proven", None, *["unknown"] * 3])
    assert machine.ssh("sudo find /home/lab ! -user lab").stdout == ""
    machine.set_npu_fault("hang")
    status = json.loads(machine.ssh(STATUS_BESIDE_A_WORKER).stdout)
    assert (status["verdict"]["verdict"], status["verdict"]["outdated_by"]) == ("ready", None)
    (worker,) = status["processes"]
    assert (worker["name"], worker["user"], worker["memory_bytes"] > 0) == ("python3", "lab", True)
    assert status["power"]["socket_watts"] == 15


@pytest.mark.slow
def test_a_container_cannot_tell_and_that_is_no_fault(machine):
    machine.is_container = True
    machine.reboot()
    (stage,) = machine.tool("smoke --only npu")["stages"]
    assert (stage["status"], stage["ran_there"]["grade"]) == ("pass", "unknown")


@pytest.mark.slow
def test_status_shows_the_real_service_and_then_its_failure(machine, small_model):
    port = free_port()
    (machine.disk.root / "home/lab/small.gguf").write_bytes(small_model.read_bytes())
    machine.tool(f"serve --install --yes --model ~/small.gguf --port {port} --context 512")
    status = machine.tool("status")
    (server,), (holder,) = status["servers"], status["processes"]
    assert (status["service"]["state"], server["address"]) == ("active", f"http://127.0.0.1:{port}")
    assert (server["device"], holder["device"], holder["name"]) == ("igpu", "igpu", "llama-server")
    machine.ssh(
        f"kill -KILL {holder['pid']}; while systemctl -q is-active gemma3n-serve; do sleep 0.2; done"
    )
    errors = machine.tool("status")["service"]["last_errors"]
    assert [error for error in errors if "llama-server stopped" in error["text"]]
