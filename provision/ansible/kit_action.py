"""Does the work of the `kit` action plugin: brings a kit from the controller to a host."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common.errors import Failure, message_of
from gemma3n_setup.common.hashing import open_plain_file
from gemma3n_setup.common.kit_layout import MANIFEST, ROOTS_COPY
from gemma3n_setup.provision.ansible.remote import Host
from gemma3n_setup.provision.bootstrap import tool_archive
from gemma3n_setup.provision.kit import intake
from gemma3n_setup.provision.kit.fitting import hold_to_kit
from gemma3n_setup.provision.kit.manifest import Kit, open_kit
from gemma3n_setup.provision.kit.sources import distributions_sources
from gemma3n_setup.provision.planner.planner import make_plan

# Each of Ansible's workers holds a few copies of one batch.
BATCH_BYTES = 24 << 20


def use_kit(host: Host, given: dict[str, Any]) -> dict[str, Any]:
    """Check, send or remove a kit. The copy is scratch space, so none of that is a change."""
    try:
        if given["state"] == "fitting":
            return _check_fit(open_kit(Path(given["folder"])), given["snapshot"])
        if given["state"] == "present" and not host.check_mode:
            _send(host, open_kit(Path(given["folder"])))
        elif not host.check_mode:
            host.run(["sh", "-c", f"rm -rf {shlex.quote(str(ROOTS_COPY))} && echo done"])
    except OSError as error:
        raise Failure(message_of(error)) from error
    return {"changed": False}


def _check_fit(kit: Kit, collected: str) -> dict[str, Any]:
    snapshot = msgspec.json.decode(collected, type=Snapshot)
    diagnosis = diagnose(snapshot, profile_for(snapshot, None))
    plan = make_plan([diagnosis])
    earlier = len(plan.notes)
    hold_to_kit(plan, diagnosis, kit.manifest)
    if plan.refusal:
        return {"failed": True, "msg": plan.refusal, "plan": msgspec.to_builtins(plan)}
    return {"changed": False, "msg": "\n".join(f"note: {one}" for one in plan.notes[earlier:])}


def _send(host: Host, kit: Kit) -> None:
    sizes_and_hashes = {name: (one.size, one.sha256) for name, one in kit.supplies.items()}
    wanted = {intake.WANTED: json.dumps(sizes_and_hashes).encode()}
    asking = tool_archive.pack(wanted | {MANIFEST: kit.content})
    answer = host.call(
        asking, intake.__name__, "begin_on_host", distributions_sources(kit.manifest)
    )
    # The host's answer only chooses among the kit's files, so it cannot ask for any other.
    missing = [name for name in kit.supplies if json.dumps(name) in answer]
    for batch in _batches(kit, missing):
        host.call(tool_archive.pack(wanted | batch), intake.__name__, "receive_on_host")


def _batches(kit: Kit, names: list[str]) -> Iterator[dict[str, bytes]]:
    batch: dict[str, bytes] = {}
    for name in names:
        size = kit.supplies[name].size
        with open_plain_file(kit.folder / name) as file:
            for offset in range(0, size or 1, BATCH_BYTES):
                piece = file.read(BATCH_BYTES)
                if len(piece) != min(BATCH_BYTES, size - offset):
                    raise Failure(f"The kit's {name} has changed. Run kit check on it.")
                if len(piece) + sum(map(len, batch.values())) > BATCH_BYTES:
                    yield batch
                    batch = {}
                batch[f"{intake.PIECES}{offset}/{name}"] = piece
    if batch:
        yield batch
