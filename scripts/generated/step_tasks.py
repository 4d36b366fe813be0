"""Writes a task for each step, which hands the step's role exactly its own variables."""

import json
from pathlib import Path

import yaml

from gemma3n_setup.provision.steps.catalogue import STEP_KINDS

HEADER = (
    "---\n# Written by scripts/regenerate.py, from the steps' records and the roles' arguments.\n"
)


def role_options(clone: Path, role: str) -> dict[str, dict]:
    specification = clone / f"playbooks/roles/{role}/meta/argument_specs.yml"
    return yaml.safe_load(specification.read_text())["argument_specs"]["main"]["options"]


def steps(clone: Path, runs_first: bool) -> str:
    """Return the tasks of the steps that run before the system changes, or of the others."""
    kinds = (kind for kind in STEP_KINDS.values() if kind.runs_first == runs_first)
    return HEADER + "\n".join(_task(clone, kind.id, kind.role) for kind in kinds)


def _task(clone: Path, step: str, role: str) -> str:
    lines = [
        f"- name: Run the {step} step",
        f"  when: \"'{step}' in __gemma3n_round.steps\"",
        "  ansible.builtin.include_role:",
        f"    name: gemma3n.setup.{role}",
    ]
    if options := role_options(clone, role):
        lines.append("  vars:")
    for name, option in options.items():
        default = json.dumps(option.get("default")).replace('"', "'")
        fallback = f" | default({default})" if "default" in option else ""
        if name == "runtime_conda_channel":  # it may hold a token, so no plan has it
            lines.append(f'    {name}: "{{{{ __gemma3n_round.variables.{name} }}}}"')
            continue
        lines.append(f'    {name}: "{{{{ __gemma3n_round.steps.{step}.{name}{fallback} }}}}"')
    return "\n".join(lines) + "\n"


def tags() -> str:
    names = "".join(f"    - {name}\n" for name in ("gemma3n", *STEP_KINDS))
    return f"{HEADER}- name: Offer the tags\n  ansible.builtin.meta: noop\n  tags:\n{names}"
