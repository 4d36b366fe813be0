"""Holds what the add-ons' steps share."""

from typing import Any

from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.provision.steps.context import Context, Need
from gemma3n_setup.provision.steps.step import Step


def need_of(context: Context, name: str) -> Need | None:
    """Return why an add-on has to be installed, if the profile asks for it."""
    return context.fault(name, name)


def is_on_its_way(context: Context, name: str) -> bool:
    """Tell whether an add-on is here or is planned. One whose step has failed is neither."""
    return context.will_run(name) or not need_of(context, name)


def leave_alone(context: Context, name: str, where: str) -> None:
    """Note that the user's own copy of an add-on is used, if the profile asks for that add-on."""
    if name in context.profile.wanted_add_ons:
        context.notes.append(f"Your own {add_ons()[name].title} is used, and left alone: {where}.")


def installing(name: str, need: Need, summary: str, variables: dict[str, Any]) -> Step:
    """Return an add-on's step, whose summary gives its licence and how far it has been tested."""
    add_on = add_ons()[name]
    return Step(
        id=name,
        role=name,
        summary=f"{summary}. {add_on.licence}. {add_on.tested}",
        reason=need.reason,
        variables=variables,
        mends=[name],
    )
