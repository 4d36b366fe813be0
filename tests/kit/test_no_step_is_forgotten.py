"""A kit must hold all that any step can fetch, in whichever round that step is decided."""

import re
from itertools import product
from pathlib import Path

import pytest
from msgspec.structs import replace

from gemma3n_setup.profiles.downloads import downloads
from gemma3n_setup.profiles.loader import load_profile
from gemma3n_setup.profiles.profile import KernelChoice, ModelChoice
from gemma3n_setup.provision.kit import needs
from gemma3n_setup.provision.steps.catalogue import STEP_KINDS
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from tests.chips import PHOENIX, STRIX_HALO, STRIX_POINT
from tests.machines import DEBIAN, NOBLE, RESOLUTE, Synthetic, ready

ROLES = Path(__file__).parents[2] / "playbooks/roles"
FETCHES = r"gemma3n\.setup\.packages|\b(fetch|install-[\w-]+|obtain-[\w-]+)['\",\]]|_fetch\b|get_url|builtin\.(apt|pip|uri|git)\b"
MACHINES = list(product((PHOENIX, STRIX_POINT, STRIX_HALO), (DEBIAN, NOBLE, RESOLUTE)))


def profiles_for(chip):
    add_ons = ("iron",) if chip is PHOENIX else ("lemonade", "iron")
    everything = replace(load_profile("default"), add_ons=add_ons, model=ModelChoice("gemma-4-E2B"))
    return [
        everything,
        replace(everything, kernel=KernelChoice(upgrade=False), runtime="conda-forge"),
    ]


def labels(supplies, profile):
    return {label for supply in supplies for label in needs.labels_of(supply, profile)}


def held_for(machine, profile):
    by_step = needs.supplies_by_step(machine.diagnosis(profile), machine.plan(profile))
    return {step: labels(supplies, profile) for step, supplies in by_step.items()}


@pytest.mark.parametrize("kind", STEP_KINDS.values(), ids=STEP_KINDS)
def test_a_step_that_fetches_or_installs_says_what_a_kit_must_hold(kind):
    tasks = "".join(path.read_text() for path in (ROLES / kind.role).glob("tasks/*.yml"))
    fetches = bool(kind.packages or re.search(FETCHES, tasks))
    assert fetches == (kind.supplies is not None)


@pytest.mark.parametrize(("chip", "distribution"), MACHINES)
def test_a_fresh_machines_kit_covers_the_steps_of_every_later_round(chip, distribution):
    later = [
        (Synthetic(chip, distribution), None),
        (Synthetic(chip, distribution).legacy_firmware(), None),
        (ready(chip, distribution), None),
        (ready(chip, distribution).npu_kernel(error="it failed"), KernelRequest(retry=True)),
    ]
    for profile, (machine, request) in product(profiles_for(chip), later):
        held = held_for(Synthetic(chip, distribution), profile)
        for step in machine.plan(profile, request).having("needed"):
            planned = labels(needs.as_planned(STEP_KINDS[step.id], step), profile)
            assert planned <= held[step.id], step.id
            is_unpinned = any(one.name not in downloads() for one in step.downloads)
            assert not is_unpinned or any(
                not re.match("package |download ", one) for one in held[step.id]
            )
        assert "npu-compiler" in held["npu_kernel"]


def test_every_pinned_download_goes_into_some_kit():
    held = [held_for(Synthetic(*machine), profiles_for(machine[0])[0]) for machine in MACHINES]
    every = {label for one in held for step in one.values() for label in step}
    assert {label.split()[1] for label in every if label.startswith("download ")} == {*downloads()}
