"""Asks one question of a server on this machine, such as FastFlowLM or Lemonade in front of it."""

import ssl
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx2
import msgspec

from gemma3n_setup.common.errors import UNPARSABLE, Failure

# A first request through Lemonade loads the model too.
REPLY_SECONDS = 900
Json = Any


class Unreachable(Failure):
    """Says that nothing listens at the address."""


class NeedsKey(Failure):
    """Says that the server asks for an API key which we do not have."""


class Reply(NamedTuple):
    text: str
    prompt_tokens: int
    completion_tokens: int
    # By FastFlowLM's own clock.
    prefill_seconds: float
    decode_seconds: float


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Usage(msgspec.Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prefill_duration_ttft: float = 0
    decoding_duration: float = 0


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage = msgspec.field(default_factory=_Usage)


def exchange(
    address: str, body: object = None, seconds: float = REPLY_SECONDS, key: str = ""
) -> Json:
    """Post a body to a server on this machine, or get a page without one, and return the JSON."""
    plain = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # plain HTTP, so load no certificates
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx2.Client(
            headers=headers, trust_env=False, verify=plain, timeout=seconds
        ) as client:
            reply = client.post(address, json=body) if body else client.get(address)
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            raise NeedsKey("it asks for an API key")
        document = reply.json()
    except httpx2.ConnectError as error:
        raise Unreachable("nothing listens there") from error
    except httpx2.TimeoutException as error:
        raise Failure(f"it gave no answer in {seconds:.0f} s") from error
    except (httpx2.HTTPError, *UNPARSABLE) as error:
        raise Failure(f"it gave no usable answer: {error}") from error
    # FastFlowLM sends some errors with HTTP 200.
    refusal = document.get("error") if isinstance(document, dict) else None
    if refusal or not reply.is_success:
        said = refusal.get("message") if isinstance(refusal, dict) else refusal
        raise Failure(f"it refused: {str(said or f'HTTP {reply.status_code}')[:300]}")
    return document


def ask(address: str, model: str, text: str, max_tokens: int) -> Reply:
    """Get the likeliest answer. Each setting is given, since the last request's would stick."""
    request = {
        "model": model,
        "messages": [{"role": "user", "content": text}],
        "max_tokens": max_tokens,
        "top_k": 1,
        "presence_penalty": 0,
        "think": False,
    }
    try:
        answer = msgspec.convert(exchange(f"{address}/v1/chat/completions", request), _Completion)
        usage, said = answer.usage, answer.choices[0].message.content
    except (msgspec.ValidationError, IndexError) as error:
        raise Failure(f"its reply holds no answer: {error}") from error
    seconds = (usage.prefill_duration_ttft, usage.decoding_duration)
    return Reply(said or "", usage.prompt_tokens, usage.completion_tokens, *seconds)
