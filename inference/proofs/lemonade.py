"""Proves Lemonade by its system-info, and by a chat that it relays to FastFlowLM.

Source: lemonade-sdk/lemonade 2026.39.1, docs/api/lemonade.md.
"""

import time
from contextlib import suppress

from gemma3n_setup.common.activity.processes import in_unit
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.fastflowlm import asking
from gemma3n_setup.inference.proofs.grading import by_known_answer
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.profiles.npu_models import chosen_tag
from gemma3n_setup.profiles.profile import Profile

UNIT, ADDRESS = "lemond.service", "http://localhost:13305"
START_SECONDS, QUICK_SECONDS = 15, 120


def prove(profile: Profile) -> Proof:
    """Prove the system service at its usual address, with a model that it has already."""
    if not in_unit(UNIT):  # or whatever else has that port would be asked
        return Proof("fail", f"{UNIT} is not running")
    try:
        _wait_until_it_listens()
        _require_npu_back_end()
        model = _npu_model(profile)
        loaded = [one["model_name"] for one in _get("health")["all_models_loaded"]]
    except (asking.Unreachable, asking.NeedsKey) as closed:
        return Proof("not-run", f"Lemonade at {ADDRESS}: {closed}")
    except Failure as failure:
        return Proof("fail", f"Lemonade: {failure}")
    except (LookupError, TypeError) as error:
        return Proof("not-run", f"this Lemonade's answers have another shape: {error!r}")
    if loaded and model not in loaded:
        return Proof("not-run", f"a chat would push out {loaded[0]}, which Lemonade has loaded")
    try:
        return by_known_answer(
            model, lambda *asked: asking.ask(ADDRESS, model, *asked).text, lambda: in_unit(UNIT)
        )
    finally:
        if not loaded:  # it takes gigabytes
            with suppress(Failure):
                asking.exchange(f"{ADDRESS}/v1/unload", {"model_name": model}, QUICK_SECONDS)


def _get(page: str) -> asking.Json:
    return asking.exchange(f"{ADDRESS}/v1/{page}", seconds=QUICK_SECONDS)


def _wait_until_it_listens() -> None:
    """Give a service that has only just started the time to open its port."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(asking.Unreachable):
            _get("health")
            return
        time.sleep(0.5)


def _require_npu_back_end() -> None:
    back_end = _get("system-info")["recipes"]["flm"]["backends"]["npu"]
    # A Lemonade that is newer than flm asks for an update, and the chat shows whether it needs one.
    if back_end["state"] not in ("installed", "update_available", "update_required"):
        said = str(back_end.get("message", ""))[:200]
        raise Failure(f"its system-info gives FastFlowLM as {back_end['state']}. {said}".strip())


def _npu_model(profile: Profile) -> str:
    """Return Lemonade's name for the model. It lists only those that are downloaded."""
    names = {
        one["checkpoint"]: one["id"] for one in _get("models")["data"] if one["recipe"] == "flm"
    }
    tag = chosen_tag(profile.fastflowlm.model, names)
    if tag not in names:
        raise Failure(f"it does not list {tag} among its downloaded models")
    return str(names[tag])
