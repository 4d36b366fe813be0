"""Draws documents for people."""
