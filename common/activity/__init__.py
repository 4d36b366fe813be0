"""Reads what the NPU and the iGPU are doing, for whom, and at what power."""
