"""Running a BERT-style encoder from its safetensors file, which is converted to ONNX once."""

import contextlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleet_memory.platform import files
from fleet_memory.platform.files import read_pieces
from fleet_memory.recall.onnx_runner import Floats, OnnxRunner

_WORDS = "embeddings.word_embeddings.weight"
_CONVERTED = "fleet-memory-2.onnx"
_TOKEN_LAYER = 4
"""The last layers are trained to serve the whole text's vector, and blur each token's own sense."""
_WEIGHT_RANGE = 64
"""Not 127: on processors without VNNI, sums of products of full bytes overflow."""


class Tensors:
    """A safetensors file, read a piece at a time."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        size = int.from_bytes(self._file.read(8), "little")
        self._header, self._start = json.loads(self._file.read(size)), 8 + size

    def __del__(self) -> None:
        self._file.close()

    def whole(self, name: str) -> Floats:
        start, end = self._header[name]["data_offsets"]
        return self._floats(name, [start], end - start).reshape(self._header[name]["shape"])

    def rows(self, name: str, numbers: Sequence[int]) -> Floats:
        start, end = self._header[name]["data_offsets"]
        size = (end - start) // self._header[name]["shape"][0]
        starts = [start + number * size for number in numbers]
        return self._floats(name, starts, size).reshape(len(numbers), -1)

    def _floats(self, name: str, starts: Sequence[int], size: int) -> Floats:
        data = read_pieces(self._file, size, (self._start + at for at in starts))
        if self._header[name]["dtype"] == "BF16":  # the upper half of a 32-bit float
            return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
        return np.frombuffer(data, "<f4")


class Bert:
    """The table of word vectors, nine tenths of a multilingual model, stays on disk."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self._tensors = tensors = Tensors(folder / "model.safetensors")
        first = config["pad_token_id"] + 1 if "roberta" in config["model_type"] else 0
        positions = tensors.whole("embeddings.position_embeddings.weight")[first:]
        self._positions = positions + tensors.rows("embeddings.token_type_embeddings.weight", [0])
        try:
            self._runner = OnnxRunner(folder / _CONVERTED)
        except Exception:  # missing or damaged; the runners' errors have no common base class
            self._runner = OnnxRunner(network := _Network(tensors, config).serialize())
            with contextlib.suppress(OSError):  # then it is converted at each start
                files.write_atomically(folder / _CONVERTED, network)

    def __call__(self, ids: Sequence[int]) -> tuple[Floats, Floats]:
        """Return each token's vector in the last layer, and in `_TOKEN_LAYER`."""
        given = self._tensors.rows(_WORDS, ids) + self._positions[: len(ids)]
        last, inner = self._runner.run({"given": given})
        return last, inner


class _Network:
    """The encoder's layers as an ONNX graph, with weights of one byte.

    Each operator of the `com.microsoft` domain needs its twin in `numpy_operators.py`.
    """

    def __init__(self, tensors: Tensors, config: dict[str, Any]) -> None:
        from onnx import helper, numpy_helper

        self._tensors, self._config, self._onnx = tensors, config, helper
        self._to_tensor = numpy_helper.from_array
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialize(self) -> bytes:
        onnx, states = self._onnx, [self._layer_norm("given", "embeddings")]
        for layer in range(self._config["num_hidden_layers"]):
            states.append(self._layer(states[-1], f"encoder.layer.{layer}"))
        shape = [1, "tokens", self._config["hidden_size"]]
        names = ("given", states[-1], states[_TOKEN_LAYER])
        given, *outputs = (onnx.make_tensor_value_info(name, 1, shape) for name in names)
        graph = onnx.make_graph(self._nodes, "encoder", [given], outputs, self._constants)
        operators = [onnx.make_opsetid("", 17), onnx.make_opsetid("com.microsoft", 1)]
        model = onnx.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())

    def _layer(self, state: str, name: str) -> str:
        projections = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        together = self._dense(state, *projections)
        parts = [f"{together}.{part}" for part in range(3)]
        self._nodes.append(self._onnx.make_node("Split", [together], parts, axis=2))
        heads = self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", parts, domain="com.microsoft", num_heads=heads)
        state = self._residual(state, attended, f"{name}.attention.output")
        wide = self._dense(state, f"{name}.intermediate.dense")
        wide = self._node("Gelu", [wide], domain="com.microsoft")
        return self._residual(state, wide, f"{name}.output")

    def _residual(self, state: str, change: str, name: str) -> str:
        added = self._node("Add", [state, self._dense(change, f"{name}.dense")])
        return self._layer_norm(added, name)

    def _dense(self, state: str, *names: str) -> str:
        weights = np.concatenate([self._tensors.whole(f"{name}.weight") for name in names])
        bias = np.concatenate([self._tensors.whole(f"{name}.bias") for name in names])
        scales = np.maximum(np.abs(weights).max(axis=1), 1e-9) / _WEIGHT_RANGE
        codes = np.rint(weights / scales[:, None]).astype(np.int8).T
        given = [state, self._constant(codes), self._constant(scales), "", self._constant(bias)]
        return self._node("DynamicQuantizeMatMul", given, domain="com.microsoft")

    def _layer_norm(self, state: str, name: str) -> str:
        tensors = (self._tensors.whole(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        given = [state, *map(self._constant, tensors)]
        return self._node("LayerNormalization", given, epsilon=self._config["layer_norm_eps"])

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(self._to_tensor(values, name))
        return name

    def _node(self, operator: str, given: Sequence[str], **attributes: Any) -> str:
        name = f"n{len(self._nodes)}"
        self._nodes.append(self._onnx.make_node(operator, given, [name], **attributes))
        return name
