"""Turns findings and a profile into steps. Pure, and never judges a fact a second time."""
