---
__runtime_tool: ["{{ runtime_python }}", -I, -m, gemma3n_setup, internal]
