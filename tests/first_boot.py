"""The recipes for a first boot, filled in as their reader would."""

from pathlib import Path

FIRST_BOOT = Path(__file__).parents[1] / "packaging/first-boot"


def filled_in(recipe, address, sha256):
    text = (FIRST_BOOT / f"{recipe}.yaml").read_text()
    text = text.replace("https://files.example/gemma3n-setup.deb", address)
    assert address in text
    return text.replace("THE_SUM_THAT_THE_BUILD_PRINTED", sha256)
