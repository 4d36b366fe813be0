"""Scripts that touch a device. Each runs alone in the system Python, under a deadline."""
