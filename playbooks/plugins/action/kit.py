"""Brings an offline kit from the controller to a host."""

from ..plugin_utils.controller import ControllerAction


class ActionModule(ControllerAction):
    FUNCTION = "use_kit"
    ARGUMENTS = {
        "folder": {"type": "path", "required": True},
        "state": {"type": "str", "choices": ["fitting", "present", "absent"], "required": True},
        "snapshot": {"type": "str", "default": ""},
    }
