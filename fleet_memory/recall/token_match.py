"""Scoring a text by how well each of the query's tokens finds a like token in it.

One vector for a whole text blurs the few words that a question turns on. Matching token by token
recovers most of what a second, reranking model would, from work that embedding has already done.
"""

from collections.abc import Sequence

import numpy as np

from fleet_memory.recall.onnx_runner import Floats

# The cosine that a normal vector has with its own signs.
_PERFECT = 0.8


def token_signs(tokens: Floats) -> bytes:
    """Pack token vectors into their sign bits, one per dimension, which is all that is stored."""
    return bytes(np.packbits(tokens > 0, axis=1))


def token_matches(query: Floats, texts: Sequence[bytes]) -> list[float]:
    """Score each text's `token_signs` against the query's tokens.

    A score is near 1 if the text has every query token that tells these texts apart.
    """
    dimensions = query.shape[1]
    width = -(-dimensions // 8)
    packed = np.frombuffer(b"".join(texts), np.uint8).reshape(-1, width)
    bits = np.unpackbits(packed, axis=1, count=dimensions).astype(np.float32)
    scaled = query / (np.linalg.norm(query, axis=1, keepdims=True) * _PERFECT * dimensions**0.5)
    starts = np.cumsum([0, *(len(text) // width for text in texts[:-1])])
    # A sign is 2 × bit - 1; that is applied to the maxima, which are far fewer than the bits.
    best = 2 * np.maximum.reduceat(scaled @ bits.T, starts, axis=1) - scaled.sum(axis=1)[:, None]
    # A token that every text matches says little about which one is meant.
    weights = np.clip(1 - best.mean(axis=1), 0.05, 1) ** 2
    return list((weights @ best / weights.sum()).tolist())
