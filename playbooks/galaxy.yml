---
namespace: gemma3n
name: setup
version: 0.2.0
readme: README.md
authors:
  - The gemma3n-setup developers
description: Sets up the NPU and iGPU of AMD Ryzen AI Linux machines for Gemma 3n
license:
  - GPL-3.0-or-later
tags:
  - linux
  - infrastructure
build_ignore:
  - "*/__pycache__"
