"""From a fresh Ryzen AI Linux machine to a verified Gemma 3n token."""

from gemma3n_setup.moved import keep_old_names_importable

__version__ = "0.2.0"

keep_old_names_importable()
