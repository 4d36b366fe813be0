"""Draws a fleet on one screen. Hosts that share a cause, a plan or an outcome share a line."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from rich.console import Group, RenderableType
from rich.text import Text

from gemma3n_setup.checks.goals import GEMMA3N
from gemma3n_setup.cli.render.plan import draw_plan
from gemma3n_setup.cli.render.report import draw_fix
from gemma3n_setup.cli.render.undo import draw_undo
from gemma3n_setup.cli.terminal import as_called, plain
from gemma3n_setup.common.text import as_age
from gemma3n_setup.module_utils.undo import UndoPlan
from gemma3n_setup.provision.fleet import summary
from gemma3n_setup.provision.fleet.order import natural
from gemma3n_setup.provision.fleet.results import Results
from gemma3n_setup.provision.local.outcome import Ending

MOST_NAMES, MOST_CHANGES = 12, 6
FRESH_SECONDS = 3600
Parts = Iterator[RenderableType]


def draw(
    command: str, results: Results, inventories: Sequence[str] | None = None
) -> RenderableType:
    """Draw a command's results. A remedy's command repeats the `inventories` that were named."""
    if command in ("doctor", "setup"):
        body = (_doctor if command == "doctor" else _setup)(results, inventories or ())
    else:
        body = (_plans if command == "plan" else _undo)(results)
    return Group(*body, *_unreachable(results))


def _names(hosts: Iterable[str]) -> str:
    names = [" ".join(name.split()) for name in sorted(hosts, key=natural)]
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more


def _heading(text: str, hosts: list[str], style: str = "bold") -> Text:
    count = f"{len(hosts)} host{'s' * (len(hosts) != 1)}"
    return plain(f"\n{text}", style) + plain(f" ({count})\n", "dim") + plain(_names(hosts), "cyan")


def _hosts_by_text(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Group (host, text) pairs by their text, with the largest group first."""
    hosts = defaultdict(list)
    for host, what in pairs:
        hosts[what].append(host)
    return dict(sorted(hosts.items(), key=lambda item: (-len(item[1]), item[0])))


def _tally(states: Iterable[str], results: Results) -> Text:
    counts = Counter([*states, *["unreachable"] * len(results.unreachable)])
    return plain(", ".join(f"{n} {state}" for state, n in sorted(counts.items())) + ".", "bold")


def _doctor(results: Results, inventories: Sequence[str]) -> Parts:
    yield _tally((host.report.verdict for host in results.examined.values()), results)
    yield from _ages(results.examined)
    yield from _causes(results.examined, inventories)
    drift = summary.drift_of(results.examined)
    if drift.profile or drift.peers:
        yield plain("\nDrift", "bold")
    for steps, hosts in _hosts_by_text(
        (n, ", ".join(steps)) for n, steps in drift.profile.items()
    ).items():
        yield plain(f"Behind the profile in {steps}: ") + plain(_names(hosts), "cyan")
    for odd in drift.peers:
        for value, hosts in _hosts_by_text(odd.hosts.items()).items():
            like = ", ".join(filter(None, (odd.hardware, odd.distribution)))
            text = f"{odd.what} {value}, where like hardware ({like}) has {odd.usual}: "
            yield plain(text) + plain(_names(hosts), "cyan")


def _ages(hosts: summary.Hosts) -> Parts:
    """Say how old the results are, unless they have only just been taken."""
    now, times = time.time(), ((name, host.report.taken_at) for name, host in hosts.items())
    ages = ((name, as_age(now - at)) for name, at in times if at and now - at >= FRESH_SECONDS)
    for age, names in _hosts_by_text(ages).items():
        yield plain(f"Examined {age} ago: ") + plain(_names(names), "cyan")


def _suspects(cause: str, names: list[str], hosts: summary.Hosts) -> Parts:
    changes = ((name, one) for name in names for one in hosts[name].report.changes or ())
    suspects = ((name, str(change)) for name, change in changes if cause in change.explains)
    for change, sharing in list(_hosts_by_text(suspects).items())[:MOST_CHANGES]:
        yield plain(f"Changed since it worked, {change}, on ") + plain(_names(sharing), "cyan")


def _causes(hosts: summary.Hosts, inventories: Sequence[str]) -> Parts:
    for group in summary.groups_of(hosts):
        label, style = ("Root cause", "bold red") if group.kind == "root" else ("Warning", "yellow")
        yield _heading(f"{label}: {group.title} [{group.cause}]", group.hosts, style)
        yield from _suspects(group.cause, group.hosts, hosts)
        goals = {hosts[name].report.goal for name in group.hosts}
        if group.remedy.by_setup and GEMMA3N.id not in goals:  # fleet setup would install it all
            commands = (f"gemma3n-setup doctor --for {goal} --fix" for goal in sorted(goals))
            yield plain("Fix, on each host: ", "bold") + plain(" or ".join(commands))
        elif group.remedy.by_setup:
            names = shlex.quote(",".join(group.hosts))
            limit = f" --limit {names}" if len(group.hosts) <= MOST_NAMES else ""
            sources = "".join(f" -i {shlex.quote(source)}" for source in inventories)
            command = as_called(f"gemma3n-setup fleet setup{sources}{limit}")
            label = "Fix: " if inventories else "Fix, with your inventory: "
            yield plain(label, "bold") + plain(command)
        else:
            yield from draw_fix(group.remedy, with_confirmation=False)


def _plans(results: Results) -> Parts:
    plans = {name: host.plan for name, host in results.examined.items()}
    states = {True: "with steps left", False: "with nothing to do"}
    yield _tally(
        ("refused" if p.refusal else states[bool(p.steps)] for p in plans.values()), results
    )
    shapes = (
        (
            name,
            repr(
                (plan.profile, plan.refusal, plan.notes, [(s.summary, s.state) for s in plan.steps])
            ),
        )
        for name, plan in plans.items()
    )
    for hosts in _hosts_by_text(shapes).values():
        yield from (_heading("Hosts", hosts), draw_plan(plans[hosts[0]]))


def _setup(results: Results, inventories: Sequence[str]) -> Parts:
    endings = {name: results.ending(name) for name in results.examined}
    untouched = set(results.untouched)
    states = {
        name: "untouched" if name in untouched else one.outcome for name, one in endings.items()
    }
    yield _tally(states.values(), results)
    stories = (
        (name, _describe_ending(one)) for name, one in endings.items() if name not in untouched
    )
    for story, hosts in _hosts_by_text(stories).items():
        yield _heading(story, hosts)
    if untouched:
        yield _heading(
            "Untouched, since the rollout stopped. Run it again to carry on", [*untouched]
        )
    yield from _causes({name: results.examined[name] for name in results.finished}, inventories)


def _describe_ending(ending: Ending) -> str:
    if ending.plan and ending.plan.refusal:
        return f"Refused: {ending.plan.refusal}"
    if failure := ending.failure:
        return f"Failed: {failure.cause}. It said: {failure.evidence}\nNext: {failure.next_step}"
    if ending.outcome == "waiting":
        steps = ending.plan.steps if ending.plan else []
        left = dict.fromkeys(step.id if step.state == "needed" else step.summary for step in steps)
        return f"Waiting: {'; '.join(left) or 'the run was cut short'}"
    verdict = f", {ending.doctor.verdict}" if ending.doctor else ""
    return f"{'Changed' if ending.changed else 'Nothing to change'}{verdict}"


def _undo(results: Results) -> Parts:
    yield _tally((document["outcome"] for document in results.undone.values()), results)
    for hosts in _hosts_by_text((name, repr(one)) for name, one in results.undone.items()).values():
        document = results.undone[hosts[0]]
        plan = msgspec.convert(document, UndoPlan)
        yield from (_heading("Hosts", hosts), draw_undo(plan, document["outcome"] == "done"))


def _unreachable(results: Results) -> Parts:
    for reason, hosts in _hosts_by_text(results.unreachable.items()).items():
        yield _heading("No result", hosts, "bold red")
        yield plain(reason)
    if results.interrupted:
        yield plain(
            "\nInterrupted. These are the results so far; run it again to carry on.", "bold"
        )
