"""Defines the `chat` command."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.chat_options import ServerOptions
from gemma3n_setup.cli.render.answer import Silent, showing_answer, tell_speed
from gemma3n_setup.common.errors import BadInput, Exit
from gemma3n_setup.common.files import read_text_input
from gemma3n_setup.inference.chat import attachments
from gemma3n_setup.inference.chat.choosing import client_for, suitable_server
from gemma3n_setup.inference.chat.conversation import Conversation

INPUT_LIMIT_MIB = 4
note = partial(terminal.tell, style="dim")


def chat(
    words: Annotated[
        list[str] | None, Argument(metavar="[PROMPT]", help="Print one answer, and exit.")
    ] = None,
    model: options.Model = None,
    images: Annotated[
        list[Path] | None, Option("--image", metavar="FILE", help="Repeat it for several.")
    ] = None,
    sounds: Annotated[
        list[Path] | None, Option("--audio", metavar="FILE", help="Repeat it for several.")
    ] = None,
    system: Annotated[str, Option(metavar="TEXT", help="Instructions for the whole chat.")] = "",
    temperature: Annotated[
        float | None, Option(min=0, max=2, help="Default: the model's publisher's.")
    ] = None,
    max_tokens: Annotated[int | None, Option(min=1, max=1 << 20, help="In each answer.")] = None,
    context: options.ContextLength = None,
    mmproj: options.Encoder = None,
    device: options.DeviceName = None,
    cpu: options.CpuOnly = False,
    yes: options.Yes = False,
    profile: options.ProfileName = None,
    llama_server: options.LlamaServer = None,
    as_json: options.AsJson = False,
) -> None:
    """Talk to a model, through the running service or a server of its own."""
    options.require_fit_for_device(device, model, mmproj, cpu)
    attached = [*map(attachments.picture, images or ()), *map(attachments.sound, sounds or ())]
    prompt = _prompt_from(words or [])
    if not prompt and (as_json or not terminal.is_interactive()):
        raise BadInput("There is nothing to ask. Give a prompt, or text on standard input.")
    given = {"temperature": temperature, "max_tokens": max_tokens}
    wanted = ServerOptions(model, mmproj, cpu, context, profile, llama_server, yes, device)
    with _conversation_with(wanted) as conversation:
        conversation.system = _as_text(system, "--system")
        conversation.settings = {key: value for key, value in given.items() if value is not None}
        if prompt:
            _answer_once(conversation, prompt, attached, as_json)
        else:
            from gemma3n_setup.cli.chatting import chat_at_terminal

            conversation.require_senses(attached)
            chat_at_terminal(conversation, attached)


def _prompt_from(words: list[str]) -> str:
    """Return the words of the command line, followed by any text on standard input."""
    is_piped = bool(sys.stdin) and not terminal.is_interactive()
    piped = read_text_input(Path("-"), INPUT_LIMIT_MIB) if is_piped else ""
    texts = (_as_text(" ".join(words), "The prompt"), piped)
    return "\n\n".join(text.rstrip() for text in texts if text.strip())


def _as_text(argument: str, what: str) -> str:
    try:
        return os.fsencode(argument).decode()
    except UnicodeError:
        raise BadInput(f"{what} is not UTF-8 text.") from None


@contextmanager
def _conversation_with(wanted: ServerOptions) -> Iterator[Conversation]:
    """Yield a conversation with a running server that will do, or else with one of our own."""
    needs_its_own = wanted.context or wanted.profile or wanted.llama_server
    choice = (wanted.model, wanted.mmproj, wanted.cpu, wanted.device)
    if found := None if needs_its_own else suitable_server(*choice):
        yield Conversation(client_for(found), found.model, found.device, note)
        return
    from gemma3n_setup.cli.own_chat_server import start_for_chat

    with ExitStack() as started:
        yield Conversation(*start_for_chat(wanted, started), note)


def _answer_once(
    conversation: Conversation, prompt: str, attached: list[attachments.Attachment], as_json: bool
) -> None:
    if as_json:
        answer = conversation.ask(prompt, attached, Silent())
        print(terminal.as_json_line(answer), end="", flush=True)
    else:
        with showing_answer() as listener:
            answer = conversation.ask(prompt, attached, listener)
        tell_speed(answer)
    if answer.ended_by == "user":
        raise typer.Exit(Exit.INTERRUPTED)
