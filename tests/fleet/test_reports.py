"""Reports from saved snapshots."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gemma3n_setup.cli.console import plain_console
from gemma3n_setup.cli.render.fleet import draw
from gemma3n_setup.provision.fleet import saved
from gemma3n_setup.provision.fleet.order import natural
from tests.fleet.conftest import MARKUP, ODD_NAME


def test_hosts_are_grouped_by_root_cause_with_one_remedy(cli, snapshots):
    done = cli("fleet", "doctor", "--from", snapshots, "--json")
    groups = {group["cause"]: group for group in done.json["groups"]}
    assert {cause: group["hosts"] for cause, group in groups.items()} == {
        "iommu-disabled": ["halo-1", "halo-2"],
        "kernel-too-old": ["new-1", "new-2"],
        "npu-not-responding": [ODD_NAME],
        "render-group-missing": ["shut-out"],
    }
    # Debian's commands would be wrong on Ubuntu.
    assert (
        groups["kernel-too-old"]["remedy"]["commands"],
        groups["kernel-too-old"]["remedy"]["by_setup"],
    ) == ([], True)
    assert not groups["iommu-disabled"]["remedy"]["by_setup"]
    assert (done.status, done.json["unreachable"]) == (1, {"attic": "Connection refused"})


def test_each_hosts_document_is_the_single_commands(cli, snapshots):
    for command in ("doctor", "plan"):
        hosts = cli("fleet", command, "--from", snapshots, "--json").json["hosts"]
        assert hosts["new-1"] == cli(command, "--from", snapshots / "new-1.json", "--json").json


def test_drift_is_from_the_profile_and_from_like_hardware(cli, snapshots):
    drift = cli("fleet", "doctor", "--from", snapshots, "--json").json["drift"]
    assert (sorted(drift["profile"]), drift["profile"]["shut-out"]) == (
        ["new-1", "new-2", "shut-out"],
        ["access"],
    )
    strix = {
        odd["what"]: (odd["usual"], odd["hosts"])
        for odd in drift["peers"]
        if "Point" in odd["hardware"]
    }
    assert strix == {
        "kernel": ("7.3.4+deb13-amd64", {"desk-old": "7.1.8"}),
        "firmware": ("1.1.2.64", {"desk-old": "1.1.2.65"}),
    }


def test_another_distributions_kernel_is_no_drift(cli, snapshots):
    peers = cli("fleet", "doctor", "--from", snapshots, "--json").json["drift"]["peers"]
    kernels = [(odd["distribution"], *odd["hosts"]) for odd in peers if odd["what"] == "kernel"]
    assert kernels == [("debian-13", "desk-old")]


def test_the_report_has_ages_changes_and_a_command_that_can_be_pasted(snapshots):
    def screen(*inventories):
        console = plain_console(width=200)
        with console.capture() as printed:
            console.print(draw("doctor", saved.load(snapshots), inventories))
        return printed.get()

    assert "Examined 3 days ago: halo-1" in screen()
    assert "kernel options: none -> amd_iommu=off, on halo-1" in screen()
    assert "fleet setup -i 'my hosts' -i b, --limit new-1,new-2" in screen("my hosts", "b,")
    assert "INVENTORY" not in screen()


def test_names_are_in_natural_order():
    names = ["1", "a", "ws-0", "ws-02", "ws-2", "ws-2b", "ws-10", "ws-" + "9" * 5000]
    assert sorted(set(names), key=natural) == names


@pytest.mark.parametrize("command", ["doctor", "plan"])
def test_a_hosts_name_stays_text_on_a_terminal(cli, snapshots, command):
    screen = cli("fleet", command, "--from", snapshots, FORCE_COLOR="1").stdout
    assert (f"{MARKUP}[bold]\\x1b[2J" in screen, "\x1b[2J" in screen) == (True, False)


def test_metrics_carry_the_host(cli, snapshots):
    text = cli("fleet", "doctor", "--from", snapshots, "--format", "prometheus").stdout
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    reachable = {s.labels["host"]: s.value for s in samples if s.name == "gemma3n_setup_reachable"}
    assert (len(reachable), reachable["attic"], reachable["desk-1"]) == (11, 0, 1)
    found = {s.labels["host"] for s in samples if s.labels.get("cause") == "iommu-disabled"}
    assert found == {"halo-1", "halo-2"}


def test_a_damaged_snapshot_costs_one_host(cli, snapshots):
    (snapshots / "desk-1.json").write_text('{"format": "gemma3n-setup snapshot", "ver')
    document = cli("fleet", "doctor", "--from", snapshots, "--json").json
    assert ("truncated" in document["unreachable"]["desk-1"], len(document["hosts"])) == (True, 9)


def test_a_folder_of_bug_reports_needs_no_index(cli, snapshots):
    (snapshots / saved.INDEX).unlink()
    assert ODD_NAME in cli("fleet", "doctor", "--from", snapshots, "--json").json["hosts"]


def test_a_file_name_stays_inside_the_folder_and_within_the_limit():
    names = [saved.file_name(name) for name in ("../x", "a/b", "a%2Fb", "é" * 300, "é" * 301)]
    assert (len(set(names)), any("/" in name or len(name) > 255 for name in names)) == (5, False)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("setup --from .", "--from does not go with fleet setup"),
        ("doctor --max-fail-percentage 0", "does not go with fleet doctor"),
        ("doctor --from . -i hosts", "without --inventory"),
        ("doctor --from /nowhere", "is not a folder"),
        ("setup -i a, --serial half", "--serial is a number"),
        ("setup -i a,", "Pass --yes"),
        ("doctor -i a, --profile minmal", "Did you mean minimal"),
        ("doctor -i a, -K", "sudo password: none was given"),
    ],
)
def test_misuse_is_named(cli, arguments, complaint):
    done = cli("fleet", *arguments.split())
    assert (done.status, complaint in done.stderr) == (2, True)
