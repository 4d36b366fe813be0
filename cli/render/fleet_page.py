"""Draws the fleet's report as one HTML page that needs nothing else."""

import base64
import hashlib
import time
from collections import Counter, defaultdict
from pathlib import Path

import jinja2

from gemma3n_setup.common.text import as_age, as_date, printable
from gemma3n_setup.provision.fleet import summary
from gemma3n_setup.provision.fleet.order import by_name
from gemma3n_setup.provision.fleet.results import Results

PAGE = Path(__file__).with_name("fleet_page_parts")


def as_page(results: Results) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    hosts, drift = summary.worst_first(results.examined), summary.drift_of(results.examined)
    usual: dict[str, dict[str, str]] = defaultdict(dict)
    for odd in drift.peers:
        for name in odd.hosts:
            usual[name][odd.what] = odd.usual
    script = (PAGE / "page.js").read_text()
    page = environment.get_template("page.html").render(
        hosts=hosts,
        unreachable=by_name(results.unreachable),
        interrupted=results.interrupted,
        verdicts=Counter(host.report.verdict for host in hosts.values()),
        groups=summary.groups_of(hosts),
        behind=drift.profile,
        usual=usual,
        hardware_name=summary.hardware_name,
        versions_of=summary.versions_of,
        service_of=summary.service_of,
        tool_of=summary.tool_of,
        now=time.time(),
        as_age=as_age,
        as_date=as_date,
        style=(PAGE / "page.css").read_text(),
        script=script,
        # The page's policy lets this one script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)
