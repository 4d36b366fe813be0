"""Shows a model's answer as it comes, and how fast it came."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gemma3n_setup.cli import terminal
from gemma3n_setup.common.text import printable
from gemma3n_setup.inference.chat.conversation import Answer, Listener

DEVICE_NAMES = {"cpu": "CPU", "igpu": "iGPU", "npu": "NPU"}
ENDINGS = {
    "length": "It was cut off by --max-tokens or by the end of the context.",
    "user": "Stopped.",
}


class Silent:
    """Shows nothing."""

    def think(self) -> None:
        pass

    def add(self, text: str) -> None:
        pass


class _AsWritten(Silent):
    """Prints the model's own text, for a pipe or a file."""

    is_in_line = False

    def add(self, text: str) -> None:
        print(printable(text), end="", flush=True)
        self.is_in_line = not text.endswith("\n")


@contextmanager
def showing_answer() -> Iterator[Listener]:
    """Yield a listener that draws Markdown at a terminal, and elsewhere prints the text."""
    if sys.stdout.isatty() and not terminal.out.is_dumb_terminal:
        from gemma3n_setup.cli.render.streamed_markdown import StreamedMarkdown

        with StreamedMarkdown() as drawn:
            yield drawn
        return
    printed = _AsWritten()
    try:
        yield printed
    finally:
        if printed.is_in_line:
            print(flush=True)


def describe_model(model: str, device: str) -> str:
    return f"{model} on the {DEVICE_NAMES[device]}"


def tell_speed(answer: Answer) -> None:
    """Say on standard error where an answer was made, how fast, and why it ended if early."""
    facts = [describe_model(answer.model, answer.device)]
    if answer.tokens_per_second:
        facts.append(f"{answer.tokens} tokens at {answer.tokens_per_second:.1f} a second")
    if answer.first_token_seconds is not None:
        facts.append(f"the first after {answer.first_token_seconds:.1f} s")
    terminal.tell(f"[{', '.join(facts)}] {ENDINGS.get(answer.ended_by, '')}".rstrip(), "dim")
