"""The add-ons on a ready machine: the real XRT and Lemonade, and stand-ins for flm and the compiler."""

import json

import pytest

from tests.lab.add_ons import offer_add_ons
from tests.lab.commands import STATE, ansible
from tests.lab.footprint import assert_restored, footprint

pytestmark = pytest.mark.lab
ALL = ("fastflowlm", "lemonade", "iron")
GET = "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())'"
# Debian's packages leave their accounts, and undo says so.
ACCOUNTS = [f"/etc/{n}{end}" for n in ("passwd", "shadow", "group", "gshadow") for end in ("", "-")]


def give_fault(machine, fault):
    machine.ssh(f"echo {fault} >~/.config/flm/fault")


def check_of(report, name):
    return next(check for check in report["checks"] if check["id"] == name)


def test_each_add_on_is_installed_proven_left_as_it_is_and_undone(journey, machine, tmp_path):
    profile = offer_add_ons(machine, tmp_path)
    plan = machine.tool(f"plan --profile {profile} --with lemonade --with iron")
    assert [step["id"] for step in plan["steps"]] == [*ALL]

    ending = machine.tool(f"setup --yes --profile {profile} --with lemonade,iron")
    report = ending["doctor"]
    assert (ending["outcome"], report["verdict"], report["warnings"]) == ("done", "ready", [])
    assert {name: proof["status"] for name, proof in report["proofs"].items()} == dict.fromkeys(
        ALL, "pass"
    )
    assert [report["proofs"][name]["ran_there"] for name in ("fastflowlm", "iron")] == [
        "proven"
    ] * 2
    assert all("stand-in" in check_of(report, name)["summary"] for name in ALL)

    listed = json.loads(machine.ssh(f"{GET} http://localhost:13305/v1/models").stdout)["data"]
    assert [model["id"] for model in listed] == ["gemma4-it-e2b-FLM"]
    assert "numpy agrees" in machine.ssh("cd ~/npu-iron; env/bin/python example.py").stdout
    machine.ssh("test -e /usr/include/xrt/xrt_bo.h -o -e /usr/include/xrt/xrt/xrt_bo.h")
    assert machine.ssh("sudo find ~/.config/flm ~/npu-iron ! -user lab").stdout == ""

    state = machine.ssh(STATE).stdout
    again = machine.tool("setup --yes")
    assert (again["changed"], again["plan"]["steps"], machine.ssh(STATE).stdout) == ([], [], state)

    give_fault(machine, "cpu")
    machine.ssh("flm validate --json")
    report = machine.tool("doctor --for fastflowlm", status=1)
    assert report["root_causes"] == ["npu-not-used"]
    assert report["proofs"]["fastflowlm"]["detail"] == "gemma4-it:e2b answered rightly"

    undone = machine.tool("undo --yes")
    assert [one["name"] for one in undone["stays"] if one["kind"] == "account"] == ["lemonade"]
    undone["stays"] += [{"kind": "file", "name": name} for name in ACCOUNTS]
    assert_restored(machine, journey.footprint, undone)
    assert machine.ssh(
        "ls ~/npu-iron ~/.config/flm/models/*/*.q4nx; ! pgrep lemond"
    ).stdout.split() == [
        "/home/lab/.config/flm/models/Gemma4-E2B-IT-NPU2/model.q4nx",
        *("/home/lab/npu-iron:", "build", "example.py"),
    ]


@pytest.mark.slow
def test_the_service_runs_on_the_npu_and_is_caught_when_it_leaves(machine, tmp_path):
    profile = offer_add_ons(machine, tmp_path)
    machine.tool(f"serve --install --device npu --model gemma3:1b --yes --profile {profile}")
    machine.reboot()
    machine.ssh("timeout 120 sh -c 'until systemctl is-active -q gemma3n-serve; do sleep 1; done'")
    unit = machine.ssh("systemctl cat gemma3n-serve").stdout
    assert "IPAddressDeny=any" in unit

    answer = machine.tool("chat 'What is 9 times 8?'")
    assert (answer["text"], answer["device"], answer["model"]) == ("72", "npu", "gemma3:1b")
    report = machine.tool("doctor")
    assert (report["warnings"], report["proofs"]["service"]["ran_there"]) == ([], "proven")

    give_fault(machine, "cpu")
    report = machine.tool("doctor", status=1)
    assert check_of(report, "service")["cause"] == "service-left-device"
    refused = machine.ssh("./gemma3n-setup serve --device npu --port 8099", check=False)
    assert (refused.returncode, "but not on the NPU" in refused.stderr) == (1, True)


@pytest.mark.slow
def test_a_hardware_report_has_each_proof_and_a_faulty_npu_fails_each(machine, tmp_path):
    machine.tool(f"setup --yes --profile {offer_add_ons(machine, tmp_path)} --with lemonade,iron")
    machine.tool("hardware-report --profile default -o ~/report.json", prefix="sudo -E")
    proofs = json.loads(machine.ssh("cat ~/report.json").stdout)["proofs"]
    assert {name: one["ran_there"] for name, one in proofs.items()} == dict.fromkeys(ALL, "proven")
    machine.set_npu_fault("timeout")
    for name in ALL:
        proof = json.loads(machine.ssh(f"./gemma3n-setup internal prove {name}").stdout)
        assert (proof["status"], "ERT_CMD_STATE" in proof["detail"]) == ("fail", True), proof
    machine.set_npu_fault("wrong")
    proof = json.loads(machine.ssh("./gemma3n-setup internal prove iron").stdout)
    assert proof["detail"].endswith("The NPU's product differs from numpy's.")


@pytest.mark.slow
def test_the_playbook_installs_them_and_check_mode_changes_nothing(machine, tmp_path):
    profile = offer_add_ons(machine, tmp_path)
    site = f"gemma3n.setup.site -e gemma3n_profile={profile} -e gemma3n_users=lab -e gemma3n_add_ons=lemonade,iron"
    machine.tool(f"setup --yes --profile {profile} --with fastflowlm")
    before = footprint(machine)
    assert "changed=0" not in machine.ssh(ansible(f"{site} --check")).stdout
    assert footprint(machine) == before
    machine.ssh(ansible(site).replace("sudo ", "sudo --preserve-env=PIP_CERT "))
    assert "changed=0" in machine.ssh(ansible(site)).stdout
