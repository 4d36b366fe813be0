"""Turns a failed task's output into its cause and the next step."""

import re

from gemma3n_setup.checks.history import TaskFailure
from gemma3n_setup.checks.secrets import without_secrets
from gemma3n_setup.common.text import last_line
from gemma3n_setup.profiles.knowledge import task_failures


def explain_failure(task: str, message: str) -> TaskFailure:
    message = without_secrets(message)
    for known in task_failures():
        if line := re.search(f"(?m)^.*({known.sign}).*$", message):
            return TaskFailure(task, known.cause, line[0].strip()[:500], known.next_step)
    return TaskFailure(task, "an unexpected error", last_line(message)[:500], "Read the log.")
