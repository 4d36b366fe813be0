"""gemma3n-setup model fit"""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gemma3n_setup.checks.diagnosis import profile_for
from gemma3n_setup.checks.glance import glance, room_on
from gemma3n_setup.checks.snapshot import load_snapshot
from gemma3n_setup.cli import obtaining, options, terminal
from gemma3n_setup.cli.render.models import draw_fits
from gemma3n_setup.common.errors import BadInput, Exit
from gemma3n_setup.inference.models import cache
from gemma3n_setup.inference.settings import KvType
from gemma3n_setup.profiles.models import HubName, catalogue, parse_name
from gemma3n_setup.profiles.profile import CONTEXTS

if TYPE_CHECKING:
    from gemma3n_setup.inference.models.memory import Model


def fit(
    name: Annotated[
        str | None, Argument(metavar="[MODEL]", help="Default: each size and quantisation.")
    ] = None,
    context: Annotated[
        int | None, Option(min=CONTEXTS[0], max=CONTEXTS[1], help="Default: the most that fits.")
    ] = None,
    kv_type: Annotated[KvType | None, Option(help="Default: f16, or q8_0 to fit.")] = None,
    replay: options.Replay = None,
    profile: options.ProfileName = None,
    as_json: options.AsJson = False,
) -> None:
    """Work out what fits in memory. That is: size, context, KV type and layers on the iGPU."""
    from gemma3n_setup.inference.models.fit import FitReport, best_fit, recommended

    snapshot = load_snapshot(replay) if replay else glance()
    room = room_on(snapshot.evidence, profile_for(snapshot, profile))
    known = catalogue()
    usual = [f"{size}:{kind}" for size in known.sizes for kind in known.bits_per_weight]
    fits = [best_fit(_sized(one), room, context, kv_type) for one in ([name] if name else usual)]
    best = recommended(fits)
    document = FitReport(room_bytes=room, models=fits, recommended=best.model if best else None)
    terminal.show(document, as_json, lambda: draw_fits(room, fits, best))
    raise typer.Exit(Exit.GOOD if best else Exit.FAILED)


def _sized(text: str) -> "Model":
    from gemma3n_setup.inference.models.memory import catalogued_model, model_in

    name = parse_name(text)
    if isinstance(name, HubName) and name.size and not cache.find(name):
        if name.quantisation not in catalogue().bits_per_weight:
            kinds = ", ".join(catalogue().bits_per_weight)
            raise BadInput(f"Pull {name} first. Only these are sized without the file: {kinds}.")
        return catalogued_model(name.size, name.quantisation)
    return model_in(obtaining.runnable(obtaining.file_here(name)), str(name or text))
