"""Serves one of FastFlowLM's models at the service's address, behind a gate.

FastFlowLM checks no key, lets any web page read its answers even with --cors 0, and unloads its
model for whichever one a request names. So it gets a private port, and the gate passes on only
completions, from no foreign page, each with our model's name.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.inference.fastflowlm import server
from gemma3n_setup.inference.fastflowlm.installation import Installation
from gemma3n_setup.inference.llama_cpp.gate import Relay, gate_at
from gemma3n_setup.inference.proofs.fastflowlm import check
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.profiles.profile import ServiceChoice

COMPLETIONS = ("/v1/chat/completions", "/v1/completions")
BODY_LIMIT_MIB = 128


@dataclass(frozen=True)
class Served:
    """Holds a server that has answered rightly, and what its counters showed meanwhile."""

    server: server.Server
    proof: Proof


@contextmanager
def serve(found: Installation, service: ServiceChoice) -> Iterator[Served]:
    """Run the model at the service's address."""
    relay = _relay_for(found.model)
    with (
        gate_at(service.host, service.port, "", relay) as gate,
        serve_privately(found, service.context) as served,
    ):
        gate.private_port = served.server.port
        yield served


@contextmanager
def serve_privately(found: Installation, context: int) -> Iterator[Served]:
    """Run the model for this process, and refuse one that is wrong or is not on the NPU."""
    with server.running(found, context) as flm:
        proof = check(flm)
        if proof.status != "pass":
            raise Failure(
                f"{proof.describe('the NPU')}. See: gemma3n-setup doctor --for fastflowlm"
            )
        yield Served(flm, proof)


def _relay_for(model: str) -> type[Relay]:
    return type("Relay", (_OneModelRelay,), {"model": model})


class _OneModelRelay(Relay):
    model: str
    to_foreign_page = "FastFlowLM checks no API key, so this answers no web page from elsewhere."

    def opening(self) -> bytes:
        route = urlsplit(self.path).path
        listed = {"id": self.model, "object": "model", "created": 0, "owned_by": "FastFlowLM"}
        pages = {"/health": {"status": "ok"}, "/v1/models": {"object": "list", "data": [listed]}}
        if self.command == "GET" and route in pages:
            self.answer(HTTPStatus.OK, pages[route])
        elif self.command != "POST" or route not in COMPLETIONS:
            routes = ", ".join((*COMPLETIONS, *pages))
            self.refuse(HTTPStatus.NOT_FOUND, f"On the NPU, this server has only {routes}.")
        elif (request := self._request()) is not None:
            body = json.dumps(request | {"model": self.model}).encode()
            head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
            return f"{head}\r\nContent-Type: application/json\r\n\r\n".encode() + body
        return b""

    def _request(self) -> dict[str, Any] | None:
        """Read the body, or refuse it and return None."""
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 20):
            self.refuse(HTTPStatus.LENGTH_REQUIRED, "The request needs a Content-Length.")
        elif int(length) > BODY_LIMIT_MIB << 20:
            self.refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {BODY_LIMIT_MIB} MiB.")
        else:
            try:
                with self.connection.makefile("rb") as stream:
                    return dict(json.loads(stream.read(int(length))).items())
            except (AttributeError, *UNPARSABLE):
                self.refuse(HTTPStatus.BAD_REQUEST, "The request is not a JSON object.")
        return None
