"""Simulated Ryzen AI machines that run the real distribution. See docs/lab.md."""
