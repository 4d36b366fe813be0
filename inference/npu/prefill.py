"""Runs the smoke inference's prefill, with every weight product on the NPU."""

import os
from collections.abc import Sequence

from gemma3n_setup.common.activity.processes import family_of
from gemma3n_setup.inference.families.gemma3n import reference
from gemma3n_setup.inference.families.gemma3n.architecture import KeysAndValues
from gemma3n_setup.inference.families.gemma3n.weights import Weights
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.inference.npu.product import open_product
from gemma3n_setup.inference.smoke.ran_there import witnessed
from gemma3n_setup.inference.smoke.report import LONGEST_TEXT, KernelUsed, Stage


def prefill_on_npu(
    address: str,
    kernel: Kernel,
    weights: Weights,
    tokens: Sequence[int],
    stage: Stage,
    progress: reference.Progress | None,
) -> list[KeysAndValues]:
    """Return the KV cache for these tokens, and describe the work in `stage`."""
    manifest = kernel.manifest
    title = manifest.title or f"the kernel in {kernel.folder}"[:LONGEST_TEXT]
    stage.kernel = KernelUsed(title, manifest.operands, manifest.cores, kernel.sha256)
    with (
        open_product(address, kernel) as product,
        witnessed(stage, lambda: family_of(os.getpid()), address),
    ):
        try:
            product.try_every_core()
            cache = reference.prefill(weights, tokens, product, progress)
        finally:
            stage.error = product.worst_error or None
    stage.detail = (
        f"{len(tokens)} tokens by {stage.kernel}: {product.products} products in"
        f" {product.launches} launches, each checked against the CPU"
    )
    if product.repeats:
        stage.detail += f"; {product.repeats} came right only when repeated"
    return cache
