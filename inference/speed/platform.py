"""Defines what stored tunings and measurements depend on, apart from the model and the runtime."""

import msgspec


class Platform(msgspec.Struct, frozen=True):
    """Describes a machine. Its first two fields tell apart machines that share a home folder."""

    processor: str
    igpu: str
    kernel: str
    graphics_driver: str

    def change_since(self, earlier: "Platform") -> str:
        """Say which of the machine's software has changed, if any."""
        for what in ("kernel", "graphics_driver"):
            if (then := getattr(earlier, what)) != (now := getattr(self, what)):
                return f"the {what.replace('_', ' ')} was {then}, and is {now}"
        return ""
