"""Gathers what `status` shows: the last verdict, the service, and the work on each device."""
