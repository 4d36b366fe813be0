"""The Gemma 3n text model in numpy.

Weight products go through a function of the caller's choice. Look-ups, norms, RoPE, attention and
AltUp's 4-wide mixing always run on the CPU.
"""

from collections.abc import Sequence

import numpy as np

from gemma3n_setup.inference import architecture as arch
from gemma3n_setup.inference.architecture import Floats, KeysAndValues, Product
from gemma3n_setup.inference.weights import Weights

HALF_POWER = np.float32(0.5**0.5)


def cpu_product(x: Floats, weight: Floats) -> Floats:
    return x @ weight.T


def prefill(
    weights: Weights, tokens: Sequence[int], product: Product = cpu_product
) -> list[KeysAndValues]:
    """The KV cache for these tokens. Nothing past the last cached layer's keys is computed."""
    forward = _Forward(weights, tokens, product, arch.KV_LAYERS - 1)
    last = arch.KV_LAYERS - 1
    forward.remember(last, forward.norm(forward.predict(last)[0], f"blk.{last}.attn_norm"))
    return forward.cache


def logits(weights: Weights, tokens: Sequence[int]) -> Floats:
    """[token, vocabulary]"""
    return _Forward(weights, tokens, cpu_product, weights.layers).logits()


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def _gelu(x: Floats) -> Floats:
    inner = (2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)
    return np.asarray(0.5 * x * (1 + np.tanh(inner)))


def _mean_square(x: Floats) -> Floats:
    return np.asarray((x * x).mean(-1, keepdims=True))


class _Forward:
    """One pass over the tokens, through the first `depth` layers."""

    def __init__(self, weights: Weights, tokens: Sequence[int], product: Product, depth: int):
        self.weights, self.product = weights, product
        self.positions = np.arange(len(tokens))
        self.cache: list[KeysAndValues] = []
        embedded = weights.rows("token_embd", list(tokens)) * np.float32(weights.hidden**0.5)
        per_layer = self.per_layer_inputs(tokens, embedded, depth)
        others = [self.rescaled(embedded, matrix, embedded) for matrix in weights["altup_proj"]]
        self.streams = np.stack([embedded, *others])
        for layer in range(depth):
            self.advance(layer, per_layer[:, layer])

    def project(self, x: Floats, name: str) -> Floats:
        return self.product(x, self.weights[name])

    def norm(self, x: Floats, name: str | None = None) -> Floats:
        unit: Floats = x / np.sqrt(_mean_square(x) + self.weights.epsilon)
        return unit * self.weights[name] if name else unit

    def rescaled(self, x: Floats, matrix: Floats, like: Floats) -> Floats:
        """AltUp keeps each stream at the magnitude of the first."""
        projected = self.product(x, matrix)
        ratio = _mean_square(like) / np.maximum(_mean_square(projected), 1e-5)
        return np.asarray(projected * np.sqrt(ratio))

    def per_layer_inputs(self, tokens: Sequence[int], embedded: Floats, depth: int) -> Floats:
        shape, width = (len(tokens), depth, arch.PER_LAYER_WIDTH), depth * arch.PER_LAYER_WIDTH
        table = self.weights.rows("per_layer_token_embd", list(tokens))[:, :width].reshape(shape)
        projected = self.product(embedded, self.weights.rows("per_layer_model_proj", slice(width)))
        scaled = projected.reshape(shape) * np.float32(self.weights.hidden**-0.5)
        looked_up = table * np.float32(arch.PER_LAYER_WIDTH**0.5)
        return (looked_up + self.norm(scaled, "per_layer_proj_norm")) * HALF_POWER

    def advance(self, layer: int, per_layer_input: Floats) -> None:
        block = f"blk.{layer}."
        predicted = self.predict(layer)
        normed = self.norm(predicted[0], block + "attn_norm")
        attended = self.norm(self.attend(layer, normed), block + "post_attention_norm")
        x = (predicted[0] + attended + self.laurel(layer, normed)) * HALF_POWER
        x = x + self.feed_forward(layer, x)

        gains = self.mixing(layer, x, "altup_correct_coef") + 1
        self.streams = predicted + (x - predicted[0]) * gains.T[:, :, None]
        active = self.streams[0] * self.weights[block + "altup_correct_scale"]
        gated = _gelu(self.project(active, block + "inp_gate")) * per_layer_input
        self.streams[1:] += self.norm(self.project(gated, block + "proj"), block + "post_norm")

    def mixing(self, layer: int, x: Floats, coefficients: str) -> Floats:
        block = f"blk.{layer}."
        routed = self.norm(x, block + "altup_router_norm") / self.weights.hidden
        modalities = np.tanh(routed @ self.weights[block + "altup_router"].T)
        return np.asarray(modalities @ self.weights[block + coefficients].T)

    def predict(self, layer: int) -> Floats:
        mix = self.mixing(layer, self.streams[0], "altup_predict_coef")
        square = mix.reshape(-1, arch.ALTUP_STREAMS, arch.ALTUP_STREAMS)
        return np.asarray(self.streams + np.einsum("toi,itd->otd", square, self.streams))

    def laurel(self, layer: int, x: Floats) -> Floats:
        block = f"blk.{layer}."
        low_rank = self.project(self.project(x, block + "laurel_l"), block + "laurel_r")
        return x + self.norm(low_rank, block + "laurel_post_norm")

    def feed_forward(self, layer: int, x: Floats) -> Floats:
        block = f"blk.{layer}."
        normed = self.norm(x, block + "ffn_norm")
        gate = self.project(normed, block + "ffn_gate")
        if layer < arch.SPARSE_LAYERS:
            spread = arch.SPARSITY_DEVIATIONS * gate.std(-1, keepdims=True)
            gate = np.maximum(gate - gate.mean(-1, keepdims=True) - spread, 0)
        inner = _gelu(gate) * self.project(normed, block + "ffn_up")
        return self.norm(self.project(inner, block + "ffn_down"), block + "post_ffw_norm")

    def heads(self, layer: int, x: Floats, name: str) -> Floats:
        return self.project(x, f"blk.{layer}.{name}").reshape(len(x), -1, self.weights.head_size)

    def rotated_heads(self, layer: int, x: Floats, name: str) -> Floats:
        base = self.weights.rope_base if arch.is_global(layer) else arch.SLIDING_ROPE_BASE
        size = self.weights.head_size
        angles = self.positions[:, None, None] * base ** (-np.arange(0, size, 2) / size)
        cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        normed = self.norm(self.heads(layer, x, name), f"blk.{layer}.{name}_norm")
        first, second = np.split(normed, 2, -1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    def remember(self, layer: int, x: Floats) -> None:
        keys = self.rotated_heads(layer, x, "attn_k")
        self.cache.append(KeysAndValues(keys, self.norm(self.heads(layer, x, "attn_v"))))

    def attend(self, layer: int, x: Floats) -> Floats:
        if layer < arch.KV_LAYERS:
            self.remember(layer, x)
        queries = self.rotated_heads(layer, x, "attn_q").swapaxes(0, 1)
        keys, values = (
            np.repeat(part, len(queries) // part.shape[1], 1).swapaxes(0, 1)
            for part in self.cache[arch.cache_owner(layer)]
        )
        age = self.positions[:, None] - self.positions
        reach = len(x) if arch.is_global(layer) else self.weights.window
        scores = np.where((age >= 0) & (age < reach), queries @ keys.swapaxes(1, 2), -np.inf)
        mixed = np.exp(log_softmax(scores)) @ values
        return self.project(mixed.swapaxes(0, 1).reshape(len(x), -1), f"blk.{layer}.attn_output")

    def logits(self) -> Floats:
        first, *rest = self.streams
        matrices = self.weights["altup_unembd_proj"]
        others = [self.rescaled(x, matrix, first) for x, matrix in zip(rest, matrices, strict=True)]
        merged = self.norm(np.mean([first, *others], 0), "output_norm")
        scores = self.project(merged, "token_embd")
        return np.asarray(arch.LOGIT_CAP * np.tanh(scores / arch.LOGIT_CAP))
