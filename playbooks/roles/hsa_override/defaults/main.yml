---
hsa_override_variable: HSA_OVERRIDE_GFX_VERSION
