"""Gives a host the controller's own copy of gemma3n-setup."""

from ..plugin_utils.controller import ControllerAction


class ActionModule(ControllerAction):
    FUNCTION = "push_tool"
    ARGUMENTS = {
        "profile": {"type": "raw"},
        "install": {"type": "bool", "default": True},
        "allow_downgrade": {"type": "bool", "default": False},
    }
