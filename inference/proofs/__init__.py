"""Puts each add-on, and the service, to work, and grades where that work ran."""
