"""Collects what the user's other runtimes say about themselves, and their bundled libraries."""

import glob
import os
import shutil
from pathlib import Path

from gemma3n_setup.checks.collect.probes import probe
from gemma3n_setup.checks.collect.readers import Command, Files, Listing, Source
from gemma3n_setup.checks.collect.sources import rocblas_kernels
from gemma3n_setup.checks.collect.versions import version_sources
from gemma3n_setup.common import paths

ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "RYZEN_AI_INSTALLATION_PATH")
LOADED_LIBRARIES = r"^\s*(libxrt\S* => \S+( found)?|\S+ => not found)"
# Run only once the NPU is known to open without hanging.
FLM_VALIDATE = Command(["flm", "validate", "--json"], seconds=30, keep_errors=True)
FLM_MODELS = Command(["flm", "list", "--json", "--filter", "installed"], r'"model": *"[^"]+"')


def application_sources() -> dict[str, Source]:
    home = glob.escape(str(Path.home()))
    active = [os.environ[name] for name in ENVIRONMENT_VARIABLES if os.environ.get(name)]
    prefixes = [*map(glob.escape, active), f"{home}/.local"]
    sites = [f"{prefix}/lib/python3*/site-packages" for prefix in prefixes]
    lemonade_homes = (home, "/var/lib/lemonade", "/opt/var/lib/lemonade")
    sources: dict[str, Source] = {
        "ollama-kernels": rocblas_kernels(
            *(f"{top}/lib/ollama/rocm*/rocblas/library" for top in ("/usr", "/usr/local"))
        ),
        "lemonade-kernels": rocblas_kernels(
            *(f"{top}/.cache/lemonade/bin/llamacpp/rocm*/rocblas/library" for top in lemonade_homes)
        ),
        "pytorch-kernels": rocblas_kernels(
            *(
                f"{site}/{name}/lib/rocblas/library"
                for site in sites
                for name in ("torch", "_rocm_sdk_*")
            )
        ),
        "llama-devices": Command(
            ["llama-server", "--list-devices"], r"^\s*(Available|\w+\d+: ).*", keep_errors=True
        ),
        "iron-pins": Files([f"{home}/{paths.IRON_MARK_IN_HOME}"]),
        "llama-backends": Listing(_gpu_backends_of(shutil.which("llama-server"))),
    }
    if flm := shutil.which("flm"):
        # The portable release's flm is a script that starts flm-real, with its own libraries.
        is_ours = flm == str(paths.FLM_ON_PATH) and paths.FASTFLOWLM.exists()
        real = (paths.FASTFLOWLM if is_ours else Path(flm).resolve().parent) / "flm-real"
        sources["fastflowlm-program"] = Listing([glob.escape(flm)])
        if os.access(paths.fastflowlm_base() / "models", os.F_OK):  # or flm would make it
            sources["fastflowlm-models"] = FLM_MODELS
        sources["flm-libraries"] = (
            _libraries_of(str(real), f"LD_LIBRARY_PATH={real.parent}/lib")
            if real.exists()
            else _libraries_of(flm)
        )
    versions = version_sources(sites, lemonade_homes)
    return sources | versions | _python_sources(active, prefixes, sites)


def _python_sources(active: list[str], prefixes: list[str], sites: list[str]) -> dict[str, Source]:
    folders = [
        *(f"{site}/onnxruntime/capi" for site in sites),
        *(f"{p}/deployment/lib" for p in prefixes),
    ]
    providers = Listing([f"{folder}/libonnxruntime_providers_vitisai.so" for folder in folders])
    configs = Listing(
        [f"{top}/{below}vaip_config.json" for top in prefixes + sites for below in ("", "voe*/")]
    )
    iron = Listing([f"{site}/{name}" for site in sites for name in ("aie", "mlir_aie")])
    sources: dict[str, Source] = {"vitis-provider": providers, "iron": iron}
    if found := providers.read():
        sources["vitis-libraries"] = _libraries_of(found[0]["path"])
        sources["vitis-configs"] = probe("parse_json", *(entry["path"] for entry in configs.read()))
    if iron.read():
        python = f"{active[0]}/bin/python" if active else paths.SYSTEM_PYTHON
        sources["environment-pyxrt"] = Command(
            [python, "-B", "-c", "import pyxrt"], keep_errors=True
        )
    return sources


def _libraries_of(program: str, *variables: str) -> Command:
    return Command(["env", *variables, "ldd", "--", program], LOADED_LIBRARIES)


def _gpu_backends_of(program: str | None) -> list[str]:
    folder = glob.escape(str(Path(program).resolve().parent)) if program else None
    places = (".", "../lib", "../lib/*", "../lib/*/ggml/*") if folder else ()
    return [f"{folder}/{place}/libggml-{kind}.so" for place in places for kind in ("vulkan", "hip")]
