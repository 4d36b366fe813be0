"""From a fresh Ryzen AI Linux machine to a verified Gemma 3n token."""

__version__ = "0.1.0"
