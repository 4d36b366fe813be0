"""Streams answers from a llama-server, or from FastFlowLM.

It uses http.client, which knows no proxies, and whose import does not hold up the first token.
"""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

import msgspec

from gemma3n_setup.common.errors import UNPARSABLE, Failure

# A long prompt on a slow processor, or another client's answer, comes before the first token.
SILENT_SECONDS = 1200
QUICK_SECONDS = 30
Message = dict[str, Any]


class TooLong(Failure):
    """Says that the conversation does not fit the server's context."""


class Timings(msgspec.Struct):
    predicted_n: int = 0
    predicted_ms: float = 0


class Usage(msgspec.Struct):
    """Holds what FastFlowLM sends in place of timings."""

    completion_tokens: int = 0
    decoding_duration: float = 0


class Delta(msgspec.Struct):
    content: str | None = None
    reasoning_content: str | None = None


class Choice(msgspec.Struct):
    delta: Delta = msgspec.field(default_factory=Delta)
    finish_reason: str | None = None


class Refusal(msgspec.Struct):
    message: str = ""
    type: str = ""


class Chunk(msgspec.Struct):
    """Holds one event of a streamed answer. The last has the timings."""

    choices: list[Choice] = []
    timings: Timings | None = None
    # FastFlowLM's may be bare text.
    error: Refusal | str | None = None
    usage: Usage | None = None


class _Properties(msgspec.Struct):
    modalities: dict[str, bool] = {}


class Client:
    """Talks to the server at one address, such as http://127.0.0.1:8080."""

    def __init__(self, address: str, key: str, senses: Collection[str] | None = None) -> None:
        """Prepare a client. Give the model's `senses` where the server cannot tell them."""
        self._host_and_port, self._given_senses = urlsplit(address).netloc, senses
        self._headers = {
            "Authorization": f"Bearer {key or 'none'}",
            "Content-Type": "application/json",
        }

    @cached_property
    def senses(self) -> set[str]:
        """Return which of "vision" and "audio" the model takes."""
        if self._given_senses is not None:
            return {*self._given_senses}
        with self._reply_to("GET", "/props", None, QUICK_SECONDS) as reply:
            found = msgspec.json.decode(reply.read(), type=_Properties).modalities
        return {sense for sense, has_it in found.items() if has_it}

    def stream(
        self, messages: Sequence[Message], settings: Mapping[str, float]
    ) -> Generator[Chunk, None, None]:
        """Yield an answer as it comes. Closing this hangs up, which stops the model too."""
        body = msgspec.json.encode({"messages": messages, "stream": True, **settings})
        with self._reply_to("POST", "/v1/chat/completions", body, SILENT_SECONDS) as reply:
            for event in (line[5:].strip() for line in reply if line.startswith(b"data:")):
                if event == b"[DONE]":
                    return
                chunk = msgspec.json.decode(event, type=Chunk)
                if chunk.error:
                    raise _failure_for(chunk.error)
                yield chunk
        raise Failure("The server stopped in the middle of its answer.")

    @contextmanager
    def _reply_to(
        self, method: str, path: str, body: bytes | None, seconds: float
    ) -> Iterator[HTTPResponse]:
        """Yield a successful reply, on a connection that ends with the block."""
        connection = HTTPConnection(self._host_and_port, timeout=seconds)
        with _plain_errors(), closing(connection):
            connection.request(method, path, body, self._headers)
            with connection.getresponse() as reply:
                # FastFlowLM sends some errors with HTTP 200, in place of the stream.
                lacks_stream = body and "json" in reply.getheader("Content-Type", "")
                if reply.status != HTTPStatus.OK or lacks_stream:
                    said = msgspec.json.decode(reply.read(), type=Chunk).error
                    raise _failure_for(said or Refusal(f"HTTP {reply.status}"))
                yield reply


def _failure_for(refusal: Refusal | str) -> Failure:
    if isinstance(refusal, str):
        refusal = Refusal(refusal)
    # llama.cpp's sign, and FastFlowLM's.
    is_too_long = refusal.type == "exceed_context_size_error" or "Max length" in refusal.message
    kind = TooLong if is_too_long else Failure
    return kind(f"The server refused: {refusal.message[:500]}")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise Failure("The server has stopped answering.") from error
    except (HTTPException, OSError) as error:
        raise Failure(f"The connection to the server was lost: {error}") from error
    except UNPARSABLE as error:
        raise Failure(f"The server's answer cannot be read: {error}") from error
