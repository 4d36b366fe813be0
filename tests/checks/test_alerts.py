"""The alert rules, run by the real promtool on the doctor's real metrics."""

import json
import os
import shutil
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gemma3n_setup.checks.metrics import as_fleet_metrics, as_metrics
from tests.checks.test_changes import upgraded
from tests.docs import CLONE
from tests.lab.host import run
from tests.machines import ready

RULES = CLONE / "docs/alerts.yml"


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    """Debian's promtool, unpacked and not installed, since its package would start a server."""
    if found := shutil.which("promtool"):
        return found
    folder = tmp_path_factory.mktemp("promtool")
    # Debian 13 gave it a package of its own.
    fetching = "apt-get download promtool || apt-get download prometheus"
    try:
        run("sh", "-ec", f"{fetching}; dpkg-deb --extract *.deb .", cwd=folder)
    except RuntimeError as error:
        (pytest.fail if os.environ.get("LAB_REQUIRED") else pytest.skip)(f"no promtool: {error}")
    return folder / "usr/bin/promtool"


def test_the_rules_and_the_metrics_pass_its_checks(promtool):
    assert "4 rules found" in run(promtool, "check", "rules", RULES)
    machine = upgraded()
    metrics = as_metrics(machine.report(), machine.snapshot).encode()
    subprocess.run([promtool, "check", "metrics"], input=metrics, check=True, timeout=60)


def test_each_alert_fires_for_its_own_host_and_no_sooner(promtool, tmp_path):
    machines = {
        "good": ready(),
        "broken": upgraded(),
        "old": ready(),
        "warned": ready().listing("system-runtime").quick(),
    }
    for name, machine in machines.items():  # promtool's clock starts in 1970
        machine.snapshot.taken_at = 1 if name == "old" else 2 * 86400
    hosts = {name: (one.report(), one.snapshot) for name, one in machines.items()}
    families = text_string_to_metric_families(as_fleet_metrics(hosts, ["attic"]))
    series = [
        {
            "series": name
            + "{"
            + ",".join(f"{k}={json.dumps(v)}" for k, v in labels.items())
            + "}",
            "values": f"{value:.0f}+0x800",
        }
        for family in families
        for name, labels, value, *_ in family.samples
        if "check" not in name
    ]

    def firing(time, *alerts):
        return {
            "expr": 'count by (alertname, host) (ALERTS{alertstate="firing"})',
            "eval_time": time,
            "exp_samples": [
                {"labels": f'{{alertname="Gemma3n{alert}",host="{host}"}}', "value": 1}
                for alert, host in alerts
            ],
        }

    early = [("NotReady", "broken"), ("Warning", "warned"), ("HostUnreachable", "attic")]
    moments = [firing("10m"), firing("47h", *early), firing("51h", *early, ("ResultStale", "old"))]
    test = {"interval": "4m", "input_series": series, "promql_expr_test": moments}
    document = {"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]}
    (tmp_path / "test.yml").write_text(json.dumps(document))
    assert "SUCCESS" in run(promtool, "test", "rules", tmp_path / "test.yml")
