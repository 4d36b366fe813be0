"""Brings root's copy of the tool up to date, with the runtimes and the service that go with it.

The switch comes before any step, in provision/bootstrap/. This step's role only finishes it.
"""

from gemma3n_setup import __version__
from gemma3n_setup.checks.facts import installed
from gemma3n_setup.checks.facts.evidence import listed_if_any, said_if_any, text_if_any
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.common.versions import why_not_downgrade
from gemma3n_setup.provision.bootstrap.tool_archive import own_digest
from gemma3n_setup.provision.steps.context import Context
from gemma3n_setup.provision.steps.kind import StepKind
from gemma3n_setup.provision.steps.step import Step

UPDATING = (
    f"Install this gemma3n-setup, {__version__}, and its llama.cpp beside root's present ones."
    " If they pass the smoke inference, switch to them, restart the service and remove the old"
)


def version_present(evidence: Evidence) -> str:
    """Return the version of root's copy, or "" if it is absent or does not start."""
    return "".join(said_if_any(evidence, "tool-starts", r"^\d"))


def plan(context: Context) -> Step | None:
    """Plan an update if root's copy is another one, and no newer. A first copy needs no step."""
    evidence, present = context.evidence, version_present(context.evidence)
    is_there = bool(text_if_any(evidence, "tool-digest"))
    if is_there and installed.tool_digest(evidence) != own_digest():
        if refusal := why_not_downgrade(present):
            context.notes.append(refusal)
            return None
        reason = "root's copy does not start"
        if installed.tool_digest(evidence):
            reason = f"root's copy is another one, of version {present[:40] or 'unknown'}"
        return Step(id="update", role="update", summary=UPDATING, reason=reason)
    if listed_if_any(evidence, "update-unfinished"):
        summary = "Remove the copy of gemma3n-setup and the llama.cpp that an update has replaced"
        return Step(id="update", role="update", summary=summary, reason="they are still there")
    return None


KIND = StepKind(id="update", role="update", plan=plan, repeatable=False)
