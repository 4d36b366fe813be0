"""Typed facts, parsed from a snapshot. Pure functions that judge nothing."""
