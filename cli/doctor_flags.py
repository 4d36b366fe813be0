"""Holds the `doctor` command's flags, and refuses those that do not go together."""

from enum import StrEnum
from pathlib import Path

import msgspec

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.common.files import require_distinct, require_writable
from gemma3n_setup.provision.local.reboot_choice import Reboot


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    PROMETHEUS = "prometheus"


class Flags(msgspec.Struct, frozen=True, kw_only=True):
    quick: bool
    goal: str | None
    symptom: str | None
    replay: str | None
    since: str | None
    save: Path | None
    form: Format
    output: Path | None
    must_be_ready: bool
    fix: bool
    yes: bool
    reboot: Reboot | None
    profile: str | None
    user: str | None
    llama_server: Path | None
    npu_kernel: Path | None
    model: str | None

    def check(self) -> None:
        """Raise BadInput for flags that clash, or for an output that cannot be written."""
        is_plain = self.form in (Format.TEXT, Format.JSON)
        if self.fix and (
            self.replay or self.save or self.output or self.npu_kernel or not is_plain
        ):
            raise BadInput(
                "--fix mends this machine and prints text or JSON. It does not go with --from,"
                " --save, --output, --npu-kernel or another --format."
            )
        if self.fix and self.symptom:
            raise BadInput("--fix mends every cause that it can, so --symptom does not go with it.")
        if self.fix and self.since:
            raise BadInput("--fix takes nothing back, so --since does not go with it.")
        if self.model and (self.quick or self.replay or self.fix):
            raise BadInput(
                "--model is for the smoke inference here: not with --quick, --from or --fix."
            )
        if (self.yes or self.reboot) and not self.fix:
            raise BadInput("--yes and --reboot go with --fix.")
        outputs = (self.save, self.output)
        for path in filter(None, outputs):
            require_writable(path)
        inputs = (self.replay, self.since, self.profile, self.model, self.symptom)
        require_distinct(outputs, (*inputs, self.llama_server))
