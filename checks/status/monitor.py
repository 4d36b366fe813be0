"""Puts a status together, once or again and again."""

import time

from msgspec.structs import asdict

from gemma3n_setup.checks.status import last_verdict
from gemma3n_setup.checks.status.activity import Sampler
from gemma3n_setup.checks.status.report import RunningServer, Status, Verdict
from gemma3n_setup.checks.status.service import read_service
from gemma3n_setup.inference.llama_cpp.notices import running_servers

SHORTEST_SAMPLE_SECONDS = 0.1
# Asking about the service starts two programs.
SERVICE_SECONDS = 15


class Monitor:
    def __init__(self) -> None:
        """Take the sample against which the first status measures each process's load."""
        self._sampler = Sampler()
        is_held = bool(self._sampler.sample().processes)
        self._ready_at = time.monotonic() + (SHORTEST_SAMPLE_SECONDS if is_held else 0)
        self._service, self._service_read_at = read_service(), time.monotonic()

    def status(self) -> Status:
        time.sleep(max(0, self._ready_at - time.monotonic()))
        if time.monotonic() - self._service_read_at > SERVICE_SECONDS:
            self._service, self._service_read_at = read_service(), time.monotonic()
        now = time.time()
        return Status(
            **asdict(self._sampler.sample()),
            taken_at=round(now, 3),
            verdict=_verdict(now),
            service=self._service,
            servers=[
                RunningServer(one.model, one.address, one.device, one.is_service)
                for one in running_servers()
            ],
        )


def _verdict(now: float) -> Verdict | None:
    if (last := last_verdict.recall()) is None:
        return None
    age = round(max(0, now - last.taken_at))
    found = (last.verdict, last.root_causes, last.warnings)
    return Verdict(*found, last.user, round(last.taken_at, 3), age, last.outdated_by())
