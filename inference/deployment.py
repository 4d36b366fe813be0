"""Chooses the llama.cpp and the settings with which `bench`, `tune` and `serve` run a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gemma3n_setup.inference.gguf.model_file import ModelFile
from gemma3n_setup.inference.llama_cpp.build_number import build_number
from gemma3n_setup.inference.llama_cpp.settings import ALL_LAYERS, Settings
from gemma3n_setup.inference.models.fit import best_fit, with_layers
from gemma3n_setup.inference.models.memory import Model, model_in
from gemma3n_setup.inference.models.room import Room
from gemma3n_setup.inference.speed import results
from gemma3n_setup.inference.speed.goals import usual_goal
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.profiles.profile import Profile


class Choice(NamedTuple):
    """Holds a llama-server, and the settings to start it with."""

    program: Path
    settings: Settings
    # Where the settings come from, such as "not tuned".
    origin: str
    # Why they leave a working iGPU unused, unless the caller asked for that.
    why_cpu: str = ""


@dataclass(frozen=True)
class Deployment:
    """Chooses how to run one model on one machine."""

    weights: ModelFile
    # The llama-server to use, unless a tuning result names a better one.
    program: Path
    profile: Profile
    platform: Platform
    room: Room
    igpu_address: str | None
    warn: Callable[[str], None]
    # The file for llama-server's --mmproj, which takes room from the layers.
    encoder: Path | None = None
    # It decides between a tuning for speed and one for energy.
    is_on_battery: bool = False

    def for_serving(self, context: int, cpu_only: bool) -> Choice:
        """Return the tuned choice, with no more layers on the iGPU than fit."""
        tuned = self._tuned()
        fitting = self._layers_that_fit(context, tuned.settings, tuned.program)
        layers = 0 if cpu_only else min(tuned.settings.gpu_layers, fitting)
        why_cpu = ""
        if self.igpu_address and not (layers or cpu_only):
            why_cpu = (
                "tune chose it over the iGPU" if fitting else "no layer fits the iGPU's memory"
            )
        return tuned._replace(
            settings=with_layers(self._model, tuned.settings, layers), why_cpu=why_cpu
        )

    def for_bench(self, context: int) -> Choice:
        """Return the tuned choice, but use the iGPU even if `tune` preferred the CPU.

        Otherwise the iGPU's row of the report would show the CPU.
        """
        tuned = self._tuned()
        fitting = self._layers_that_fit(context, tuned.settings, tuned.program)
        layers = min(tuned.settings.gpu_layers or fitting, fitting)
        return tuned._replace(settings=with_layers(self._model, tuned.settings, layers))

    def untuned_settings(self) -> Settings:
        """Return llama.cpp's defaults, with the layers that fit at the service's context."""
        layers = self._layers_that_fit(self.profile.service.context, Settings(), self.program)
        return with_layers(self._model, Settings(), layers if self.igpu_address else 0)

    @cached_property
    def _model(self) -> Model:
        return model_in(self.weights, "", self.encoder)

    def _tuned(self) -> Choice:
        """Return the stored tuning result if it still applies, or else the defaults."""
        is_program_chosen = self.profile.llama_server or self.profile.runtime != "auto"
        required = self.program if is_program_chosen else None
        goal = usual_goal(self.is_on_battery)
        result, warning = results.recall(self.platform, self.weights.fingerprint(), required, goal)
        if warning:
            self.warn(warning)
        if result is None:
            return Choice(self.program, Settings(), "not tuned")
        origin = "as tuned for energy" if result.goal == "energy" else "as tuned"
        return Choice(Path(result.runtime.path), result.settings, f"{origin} on {result.date}")

    def _layers_that_fit(self, context: int, settings: Settings, program: Path) -> int:
        """Return how many layers the iGPU can hold, and warn if the model fits nowhere."""
        build = build_number(program)
        fit = best_fit(self._model, self.room, context, settings.kv_type, settings, build)
        if not fit.fits:
            self.warn("This model may not fit in memory. See: gemma3n-setup model fit")
        is_limited = self.igpu_address and fit.gpu_layers < fit.layers
        return fit.gpu_layers if is_limited else ALL_LAYERS
