"""Gives a host the controller's own copy of gemma3n-setup."""

from ..plugin_utils.controller import ControllerAction


class ActionModule(ControllerAction):
    FUNCTION = "push_tool"
    ARGUMENTS = {
        "profile": {"type": "raw"},
        "install": {"type": "bool", "default": True},
        "force_update": {"type": "bool", "default": False},
    }
