"""Plumbing for every layer. Standard library only, since the launcher and the collector use it."""
