"""Holds the examples at the end of each --help."""

EXAMPLES = {
    "": ("doctor", "setup", "doctor --from example:strix-halo-iommu-off"),
    "setup": ("setup", "setup --profile minimal --yes --reboot now"),
    "plan": ("plan", "plan --from example:strix-point-fresh"),
    "undo": ("undo --dry-run", "undo"),
    "doctor": (
        "doctor",
        "doctor --fix",
        "doctor --for ollama --symptom error.log",
        "doctor --save report.json --format markdown",
    ),
    "fleet": ("fleet doctor -i inventory.yml --quick", "fleet setup -i inventory.yml --reboot now"),
    "kit": ("kit make -o kit", "kit check kit", "setup --kit kit"),
    "kit make": ("kit make -o kit --profile minimal", "kit make -o kit --from report.json"),
    "kit check": ("kit check kit",),
    "status": ("status", "status --watch", "status --format prometheus --output status.prom"),
    "explain": ("explain error.log", "explain memlock-too-low"),
    "supported": ("supported Ryzen 7 8845HS",),
    "smoke": ("smoke --cpu --yes", "smoke --model E2B"),
    "model": ("model fit", "model pull E2B"),
    "model list": ("model list",),
    "model pull": ("model pull E4B", "model pull E2B:Q8_0", "model pull gemma-4-E4B"),
    "model rm": ("model rm E4B", "model rm gemma-4-E4B --yes"),
    "model fit": ("model fit", "model fit E4B --context 8192 --from example:phoenix-ready"),
    "model slice": ("model slice E4B -o e2b.gguf --preset E2B",),
    "model quantize": ("model quantize f16.gguf -o iq3.gguf --type IQ3_XS --calibration text.txt",),
    "model encoder": ("model encoder E2B -o mmproj.gguf",),
    "npu-kernel": ("npu-kernel build --architecture npu1 -o kernel",),
    "npu-kernel build": ("npu-kernel build --architecture npu2 -o kernel",),
    "chat": ("chat", "chat Why is the sky blue", "chat --model gemma-4-E2B --image photo.jpg"),
    "bench": (
        "bench --model E2B",
        "bench --device igpu --prompt-tokens 1024",
        "bench --device igpu --device npu",
    ),
    "tune": ("tune --model E2B --budget 10m", "tune --goal energy"),
    "serve": ("serve --model E2B", "serve --install --host 0.0.0.0", "serve -- --temp 0.2"),
    "hardware-report": ("hardware-report", "hardware-report --model E2B"),
}


def examples_for(command: str) -> str:
    lines = (f"  gemma3n-setup {example}" for example in EXAMPLES[command])
    return "\n".join(["\b", "Examples:", *lines])  # \b keeps the lines apart
