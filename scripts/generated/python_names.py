"""Lists the public Python functions and classes, which later releases must keep."""

import ast
from collections.abc import Iterator
from pathlib import Path

RECORD = "tests/released/python_names.txt"
PROMISED = {
    name: f"gemma3n_setup.{name}"
    for name in ("checks", "common", "inference", "profiles", "provision")
} | {"playbooks/plugins": "ansible_collections.gemma3n.setup.plugins"}
# These are sent as text to another Python, which has libraries that ours lacks.
SCRIPTS = (
    "checks/collect/probes/*.py",
    "inference/npu/compile.py",
    "inference/npu/iron_example.py",
    "inference/npu/worker.py",
)


def defined(clone: Path) -> set[str]:
    """Return a line for each name: its module, itself, and a function's parameters."""
    lines = {"gemma3n_setup.cli.main main"}
    for folder, package in PROMISED.items():
        for path in (clone / folder).rglob("*.py"):
            if path.name != "__init__.py" and any(map(path.match, SCRIPTS)):
                continue
            parts = path.relative_to(clone / folder).with_suffix("").parts
            module = ".".join((package, *parts)).removesuffix(".__init__")
            lines |= {f"{module} {name}" for name in _public(ast.parse(path.read_text()).body)}
    return lines


def _public(body: list[ast.stmt], owner: str = "") -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield f"{owner}{node.name}"
            yield from _public(node.body, f"{owner}{node.name}.")
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            parameters = [one.arg for one in node.args.args if one.arg not in ("self", "cls")]
            yield " ".join((f"{owner}{node.name}", *parameters))


def released(clone: Path) -> set[str]:
    return set((clone / RECORD).read_text().splitlines())


def record(clone: Path) -> str:
    return "".join(f"{line}\n" for line in sorted(released(clone) | defined(clone)))
