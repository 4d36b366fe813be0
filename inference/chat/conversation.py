"""Keeps a conversation, and gets each next answer."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Literal, Protocol

import msgspec

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.chat.attachments import Attachment, Sense
from gemma3n_setup.inference.chat.client import Chunk, Client, Message, TooLong

LACKING: dict[Sense, str] = {
    "vision": "{model} is running without an image encoder. Gemma 4 has one: --model gemma-4-E2B."
    " For Gemma 3n, make one with gemma3n-setup model encoder, and give it with --mmproj.",
    "audio": "{model} takes no sound here. llama.cpp has no audio for Gemma 3n, and Gemma 4 has:"
    " --model gemma-4-E2B.",
}
LACKING_ON_NPU = "{model} is not known to take that. gemma4-it:e2b takes pictures and sound."


class Answer(msgspec.Struct, kw_only=True):
    """Holds an answer, and how it came. `chat --json` prints it."""

    schema: int = 1
    model: str
    device: Literal["cpu", "igpu", "npu"]
    text: str = ""
    # What the model said to itself first, if it does that.
    thinking: str = ""
    # "length" if it ran into --max-tokens or the end of the context.
    ended_by: Literal["model", "length", "user"] = "model"
    tokens: int | None = None
    first_token_seconds: float | None = None
    # By the server's clock.
    tokens_per_second: float | None = None


class Listener(Protocol):
    """Is told of an answer as it comes."""

    def think(self) -> None:
        """Note that the model is thinking, before its answer."""

    def add(self, text: str) -> None:
        """Take the next piece of the answer."""


@dataclass
class Conversation:
    client: Client
    model: str
    device: Literal["cpu", "igpu", "npu"]
    tell: Callable[[str], None]
    system: str = ""
    # For each request, such as max_tokens.
    settings: Mapping[str, float] = field(default_factory=dict)
    # A question and its answer each.
    exchanges: list[tuple[Message, Message]] = field(default_factory=list)

    def require_senses(self, attachments: Sequence[Attachment]) -> None:
        """Refuse a picture or a sound that the model cannot take."""
        for attachment in attachments:
            if attachment.sense not in self.client.senses:
                lacking = LACKING_ON_NPU if self.device == "npu" else LACKING[attachment.sense]
                raise BadInput(lacking.format(model=self.model))

    def ask(self, text: str, attachments: Sequence[Attachment], listener: Listener) -> Answer:
        """Get an answer. Ctrl-C ends it early, and what had come stays in the conversation."""
        self.require_senses(attachments)
        parts = [*(one.part for one in attachments), {"type": "text", "text": text}]
        question = {"role": "user", "content": parts if attachments else text}
        answer = Answer(model=self.model, device=self.device)
        try:
            self._answer_within_context(question, answer, listener)
        except KeyboardInterrupt:
            answer.ended_by = "user"
        if answer.text:
            self.exchanges.append((question, {"role": "assistant", "content": answer.text}))
        return answer

    def _answer_within_context(self, question: Message, answer: Answer, listener: Listener) -> None:
        """Leave out the older half of the conversation until it fits.

        Nothing is forgotten for a question that would not fit even alone.
        """
        kept = self.exchanges
        while True:
            try:
                self._receive(self._messages(kept, question), answer, listener)
                break
            except TooLong as error:
                if not kept:
                    raise BadInput(f"{error}. Shorten it, or give a larger --context.") from error
                kept = kept[(len(kept) + 1) // 2 :]
        if len(kept) < len(self.exchanges):
            self.exchanges = kept
            self.tell("The context is full, so the start of the conversation was forgotten.")

    def _messages(
        self, exchanges: Sequence[tuple[Message, Message]], question: Message
    ) -> list[Message]:
        opening = [{"role": "system", "content": self.system}] if self.system else []
        return [*opening, *(message for exchange in exchanges for message in exchange), question]

    def _receive(self, messages: list[Message], answer: Answer, listener: Listener) -> None:
        started = time.monotonic()
        with closing(self.client.stream(messages, self.settings)) as chunks:
            for chunk in chunks:
                _take(chunk, answer, listener)
                if answer.first_token_seconds is None and (answer.text or answer.thinking):
                    answer.first_token_seconds = round(time.monotonic() - started, 3)


def _take(chunk: Chunk, answer: Answer, listener: Listener) -> None:
    for choice in chunk.choices:
        if choice.delta.reasoning_content:
            answer.thinking += choice.delta.reasoning_content
            listener.think()
        if choice.delta.content:
            answer.text += choice.delta.content
            listener.add(choice.delta.content)
        if choice.finish_reason == "length":
            answer.ended_by = "length"
    if timings := chunk.timings:
        answer.tokens = timings.predicted_n
        # The first token comes with the prompt, and the decode clock starts after it.
        if timings.predicted_n > 1 and timings.predicted_ms > 0:
            answer.tokens_per_second = (timings.predicted_n - 1) / timings.predicted_ms * 1000
    elif usage := chunk.usage:
        answer.tokens = usage.completion_tokens
        if usage.decoding_duration > 0:
            answer.tokens_per_second = usage.completion_tokens / usage.decoding_duration
