"""Finds, runs and proves FastFlowLM, which serves language models from the NPU."""
