import json
import re
import sys

import msgspec
import pytest
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from gemma3n_setup.checks.bug_report.markdown import as_markdown
from gemma3n_setup.checks.bug_report.saving import as_file, for_sharing
from gemma3n_setup.checks.bug_report.stand_ins import StandIns
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.metrics import as_metrics
from gemma3n_setup.checks.snapshot import load_snapshot
from gemma3n_setup.profiles.loader import profile_from
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.report import report_on
from tests.chips import CHIPS
from tests.faults import FAULTS, OVERRIDE, low_memlock
from tests.machines import Synthetic, printed, ready

HOSTILE = '```\n</details><img src=x onerror=alert(1)> @octocat [a](http://b) "\\\n# \x1b[2J'


def owned_by(machine, name, home=None):
    home, user = home or f"/home/{name}", machine.evidence.user
    user.name, user.home = name, home
    for holder in (user, machine.evidence.session):
        holder.groups = [name if group == "user" else group for group in holder.groups]
    machine.limits(f"{name} soft memlock 4000000", "colleague - memlock 64", name=f"{name}.conf")
    return machine.variable("LD_LIBRARY_PATH", f"{home}/xrt/lib:/scratch/{name}/lib")


def judged(diagnosis):
    report, plan = report_on(diagnosis), make_plan([diagnosis])
    checks = [(c.id, c.status, c.cause, c.remedy and c.remedy.summary) for c in report.checks]
    return checks, report.hardware, [(step.id, step.state) for step in plan.steps]


def replayed(snapshot, tmp_path):
    (tmp_path / "saved").write_bytes(as_file(snapshot))
    loaded = load_snapshot(str(tmp_path / "saved"))
    return diagnose(loaded, loaded.profile)


AWKWARD_NAMES = [
    "amd",
    "render",
    "debian",
    "lib",
    "accel",
    "memlock",
    "device",
    "ollama",
    "a",
    "home",
    "user",
]


@pytest.mark.parametrize("name", ["jdoe", *AWKWARD_NAMES])
def test_redaction_never_changes_the_diagnosis(tmp_path, name):
    # Every fault for two names, and a rotating share of them for the rest.
    share = FAULTS if name in ("amd", "render") else FAULTS[len(name) % 7 :: 7]
    for fault in share:
        machine = ready(next(chip for chip in reversed(CHIPS) if fault.applies_to(chip)))
        diagnosis = owned_by(fault.inject(machine), name).diagnosis()
        shared = for_sharing(diagnosis, {"ubuntu": "host"})
        assert judged(replayed(shared, tmp_path)) == judged(diagnosis), fault.cause
        assert shared.evidence.user.name == "user-1"
        assert f"/home/{name}/" not in as_file(shared).decode()


def test_nothing_personal_is_saved():
    machine = owned_by(
        low_memlock(ready()).groups("render", "acme-finance"), "jdoe", "/srv/people/john"
    )
    machine.file("override-settings", "/srv/people/john/.bashrc", f"export {OVERRIDE}=1")
    machine.logged(
        "amdxdna /tmp/jdoe-1000/jdoe_venv on johns-laptop: 192.168.7.23 fe80::1c2d:3e4f aa:bb:cc:dd:ee:01"
    )
    machine.pyxrt(
        error="/home/colleague/x: serial number: PF3XK9 hf_" + "a" * 30 + " j@corp.example"
    )
    failure = {"task": "t", "cause": "c", "next_step": "n"}
    failure["evidence"] = "https://me:hunter2@mirror.corp/ 0b5c7a52-1c3e-4a8e-9d55-6a1f0e3b7c11"
    machine.file("setup-history", "/history.json", json.dumps({"last_failure": failure}))
    table = {
        "proxy": "http://proxy.corp",
        "repositories": {"amd-rocm": {"uri": "https://mirror.corp"}},
    }
    profile = profile_from(table | {"llama_server": "/srv/people/john/llama"}, "test")

    saved = as_file(for_sharing(machine.diagnosis(profile), {"johns-laptop": "host"})).decode()
    private = "jdoe john colleague acme 192.168 fe80 aa:bb PF3XK9 hf_a corp hunter2 0b5c7a52"
    assert [word for word in private.split() if word in saved] == []
    assert "/home/user-1/.bashrc" in saved
    assert json.loads(saved)["setup"]["last_failure"]["task"] == "t"


def test_stand_ins_are_stable_and_leave_versions_and_pci_addresses_alone():
    kept = "1.1.2.64 0000:c5:00.1 xrt::device 12:30:45 user@1000.service npu.sbin.1.0.0.63"
    cleaned = StandIns().by_shape(f"10.0.0.7 10.0.0.8 10.0.0.7 {kept}")
    assert cleaned == f"ip-1 ip-2 ip-1 {kept}"
    assert StandIns().by_shape(cleaned) == cleaned


def test_a_snapshot_holds_its_profile_and_its_findings(cli, tmp_path):
    path = tmp_path / "saved.json"
    first = cli("doctor", "--from", "example:phoenix-fresh", "--profile", "minimal", "--save", path)
    saved = json.loads(path.read_text())
    assert (saved["version"], saved["findings"]["root_causes"]) == (1, ["kernel-too-old"])
    assert cli("doctor", "--from", path).status == first.status == 1
    assert "rocm" not in [
        step["id"] for step in cli("plan", "--from", path, "--json").json["steps"]
    ]


def test_a_save_that_cannot_work_is_refused_first(cli, tmp_path):
    result = cli("doctor", "--save", tmp_path / "missing/file")
    assert (result.status, result.stdout) == (2, "")


def test_a_snapshot_from_before_a_probe_existed_is_unknown_there():
    machine = ready()
    del machine.commands["flm-validate"], machine.files["module-settings"]
    unknown = [check.id for check in machine.report().checks if check.status == "unknown"]
    assert unknown == ["gpu-memory", "fastflowlm"]


def test_replaying_runs_nothing_and_opens_no_path_that_the_snapshot_names(tmp_path):
    machine = (
        ready()
        .listing("xrt-libraries", "/bait/libxrt_coreutil.so.2")
        .variable("PYTHONPATH", "/bait")
    )
    machine.snapshot.profile = profile_from(
        {"llama_server": "/bait/run", "ca_bundle": "/bait/ca"}, ""
    )
    (tmp_path / "saved").write_bytes(msgspec.json.encode(machine.snapshot))
    watching, seen = [True], []

    def watch(event, arguments):
        if watching and (
            event.startswith(("subprocess.", "os.exec", "socket."))
            or ("/bait" in repr(arguments)[:300] and event == "open")
        ):
            seen.append(event)

    sys.addaudithook(watch)
    snapshot = load_snapshot(str(tmp_path / "saved"))
    diagnosis = diagnose(snapshot, snapshot.profile)
    as_markdown(report_on(diagnosis), for_sharing(diagnosis, {}))
    make_plan([diagnosis])
    watching.clear()
    assert seen == []


def hostile_machine():
    machine = Synthetic().kernel("6.1" + HOSTILE).os("debian", "13", HOSTILE).logged(HOSTILE)
    machine.smoke().snapshot.smoke.stages[0].name = HOSTILE
    machine.snapshot.smoke.stages[0].seconds = 1.0
    return machine.variable(HOSTILE, HOSTILE)


def test_markdown_keeps_a_machines_text_inside_fences():
    machine = hostile_machine()
    page = MarkdownIt().render(as_markdown(machine.report(), machine.snapshot))
    assert "octocat" in page
    outside = re.sub(r"(?s)<pre>.*?</pre>", "", page)
    assert not re.search("octocat|<img|<a |\x1b", outside)
    assert outside.count("<details>") == outside.count("</details>")


def test_markdown_has_what_maintainers_ask_for_and_the_tracker(cli):
    text = cli("doctor", "--from", "example:strix-halo-iommu-off", "--format", "markdown").stdout
    wanted = (
        "iommu-disabled",
        "bug tracker",
        "Linux 7.3.4",
        "amd_iommu=off",
        "0x17f0",
        "npu_7.sbin",
        "ulimit -l",
    )
    assert [words for words in wanted if words not in text] == []


def test_markdown_fits_github_whatever_the_snapshot_holds():
    machine, flood = ready().iommu_off(), "\U0001f4a5" * 60_000
    for name in ("kernel-log", "packages", "xrt-validate", "rocminfo"):
        machine.command(name, printed(flood))
    machine.variable("PYTHONPATH", flood).smoke().snapshot.smoke.model = flood
    text = as_markdown(machine.report(), machine.snapshot)
    assert len(text.encode()) <= 65_536
    assert "iommu-disabled" in text


def test_metrics_parse_and_keep_hostile_text_in_its_label():
    machine = hostile_machine()
    families = text_string_to_metric_families(as_metrics(machine.report(), machine.snapshot))
    samples = {family.name: family.samples for family in families}
    assert {s.labels["verdict"] for s in samples["gemma3n_setup_verdict"] if s.value} == {
        "not-ready"
    }
    assert [s.labels for s in samples["gemma3n_setup_cause"]] == [
        {"cause": "kernel-too-old", "kind": "root"}
    ]
    assert "@octocat" in samples["gemma3n_setup_info"][0].labels["kernel"]
    assert len(samples) == 6


def test_metrics_can_be_written_for_the_textfile_collector(cli, tmp_path):
    arguments = ("--from", "example:strix-point-ready", "--format", "prometheus")
    assert cli("doctor", *arguments, "--output", tmp_path / "gemma3n.prom").stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["gemma3n.prom"]
    assert 'gemma3n_setup_verdict{verdict="ready"} 1.0\n' in (tmp_path / "gemma3n.prom").read_text()


def test_a_mirror_is_hidden_wherever_pip_names_it():
    log = "located at a.corp.example\nindexes: https://a.corp.example/x\nPool(host='b.corp.example', port=1)"
    assert (
        StandIns().by_shape(log)
        == "located at host-1\nindexes: https://host-1/x\nPool(host='host-2', port=1)"
    )


@pytest.mark.parametrize(
    "line",
    [
        "Temporary failure resolving '{}'",
        "Could not connect to {}:3142 (10.1.2.3), connection timed out",
        "Cannot initiate the connection to {}:80",
        "Could not resolve host: {}",
        "Failed to connect to {} port 443",
        "error: failed retrieving file 'core.db' from {} : timeout",
        "certificate is not valid for '{}'",
    ],
)
@pytest.mark.parametrize("host", ["proxy.acme.example", "acmeproxy"])
def test_a_host_is_hidden_where_a_package_manager_names_it(line, host):
    assert "acme" not in StandIns().by_shape(line.format(host))


def test_another_user_is_hidden_in_the_name_of_a_limits_file():
    machine = ready().limits("maria - memlock 64", name="maria.conf")
    assert b"maria" not in as_file(for_sharing(machine.diagnosis(), {"maria": "user"}))


@pytest.mark.parametrize(
    "arguments",
    [
        "doctor --from f/a.json --json --output f/a.json",
        "doctor --from f/a.json --save f/../f/a.json",
        "doctor --from f/a.json --profile p.toml --json --output p.toml",
        "doctor --from f/a.json --save new --json --output new",
        "fleet doctor --from f --html f/a.json",
        "fleet doctor -i hosts --json --output hosts",
    ],
)
def test_no_output_replaces_an_input(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f").mkdir()
    files = {"f/a.json": msgspec.json.encode(ready().snapshot), "p.toml": b"proxy=''", "hosts": b""}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    done = cli(*arguments.split())
    assert (done.status, "Choose another name" in done.stderr) == (2, True)
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
