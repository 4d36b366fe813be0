"""Watches a machine that setup has finished, and says when an upgrade has broken it."""
