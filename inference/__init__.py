"""Gemma 3n: prefill on the NPU, decode in llama.cpp, and a reference to judge both by."""
