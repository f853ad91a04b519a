"""The embedding model. Only the worker imports this."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleet_memory.recall.model_files import TOKENIZER_FILE, network_in

Floats = NDArray[np.float32]
CHUNK_TOKENS = 256


class Embedding(NamedTuple):
    vector: Floats
    """The vector of the whole text, normalised to length 1."""
    tokens: Floats
    """One vector per token, less half their mean, to bring out what is specific to each."""


class Embedder:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # agents need the rest
        options.log_severity_level = 3
        network = str(network_in(folder))
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = {given.name for given in self._session.get_inputs()}
        self._tokenizer: Any = tokenizers.Tokenizer.from_file(
            str(folder / TOKENIZER_FILE)
        ).compile()

    def embed(self, text: str, most_tokens: int = CHUNK_TOKENS) -> Embedding:
        """Embed a text. If it is over `most_tokens`, only its start and its end are used."""
        ids = self._tokenizer.encode(text, padding=None, truncation=None).ids
        if len(ids) > most_tokens:
            ids = ids[: most_tokens // 2] + ids[-(most_tokens // 2) :]
        row = np.array([ids], dtype=np.int64)
        feed = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        mean = states.mean(axis=0)
        own = (states[1:-1] if len(states) > 2 else states) - mean / 2
        return Embedding(mean / np.linalg.norm(mean), own)
