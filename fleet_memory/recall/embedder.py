"""The embedding model. Only the worker imports this."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleet_memory.recall.bert import Bert
from fleet_memory.recall.model_files import TOKENIZER_FILE, network_in, profile_of

Floats = NDArray[np.float32]
CHUNK_TOKENS = 256


class Embedding(NamedTuple):
    vector: Floats
    """The vector of the whole text, normalised to length 1."""
    tokens: Floats
    """One vector per token, less some of their mean, to bring out what is specific to each."""


class Embedder:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # agents need the rest
        options.log_severity_level = 3
        self.profile = profile_of(folder)
        is_converted = "model.safetensors" in self.profile.files
        self._tokenize = (_sentencepiece if is_converted else _tokenizer)(folder)
        self._run = (Bert if is_converted else _onnx_network)(folder, options)

    def embed(self, text: str, most_tokens: int = CHUNK_TOKENS) -> Embedding:
        """Embed a text. If it is over `most_tokens`, only its start and its end are used."""
        ids = self._tokenize(text)
        if len(ids) > most_tokens:
            ids = ids[: most_tokens // 2] + ids[-(most_tokens // 2) :]
        states = self._run(ids)
        mean = states.mean(axis=0)
        whole = states[0] if self.profile.pools_first_token else mean
        own = (states[1:-1] if len(states) > 2 else states) - mean * self.profile.token_centring
        return Embedding(whole / np.linalg.norm(whole), own)


def _tokenizer(folder: Path) -> Callable[[str], list[int]]:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE)).compile()
    return lambda text: tokenizer.encode(text, padding=None, truncation=None).ids


def _sentencepiece(folder: Path) -> Callable[[str], list[int]]:
    """Tokenize as XLM-RoBERTa does. `tokenizers` would need 300 MB more for its vocabulary."""
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(
        model_file=str(folder / "sentencepiece.bpe.model")
    )
    start, end, unknown = 0, 2, 3
    return lambda text: [start, *(id_ + 1 if id_ else unknown for id_ in pieces.encode(text)), end]


def _onnx_network(folder: Path, options: Any) -> Callable[[Sequence[int]], Floats]:
    import onnxruntime

    session = onnxruntime.InferenceSession(
        str(network_in(folder)), options, ["CPUExecutionProvider"]
    )
    names = [given.name for given in session.get_inputs()]

    def run(ids: Sequence[int]) -> Floats:
        row = np.array([ids], dtype=np.int64)
        feed = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        states: Floats = session.run(None, {name: feed[name] for name in names})[0][0]
        return states

    return run
