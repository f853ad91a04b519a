"""ONNX operators in NumPy, for the `onnx` package's evaluator. It finds each by its class name.

It lacks the operators of onnxruntime's own domain, which `bert.py` uses, and the older forms of
DequantizeLinear. It has Erf and MatMulInteger, but works them out one number at a time.
"""

from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class _OnnxruntimeOperator(OpRun):
    op_domain = "com.microsoft"
    op_schema = None  # or it is given the attributes of a standard operator of its name


class DynamicQuantizeMatMul(_OnnxruntimeOperator):
    def _run(self, state: Any, codes: Any, scales: Any, _zero: None, bias: Any) -> tuple[Any]:
        # The state is rounded to 256 levels as onnxruntime does it, so that their vectors agree.
        step = (max(state.max(), 0) - min(state.min(), 0)) / 255
        return (np.rint(state / step) @ codes.astype(np.float32) * (scales * step) + bias,)


class MultiHeadAttention(_OnnxruntimeOperator):
    def _run(self, *parts: Any, num_heads: int) -> tuple[Any]:
        shape = parts[0].shape
        query, key, value = (p.reshape(shape[1], num_heads, -1).swapaxes(0, 1) for p in parts)
        scores = query * query.shape[-1] ** -0.5 @ key.swapaxes(1, 2)
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attended = weights @ value / weights.sum(axis=-1, keepdims=True)
        return (attended.swapaxes(0, 1).reshape(shape),)


class Gelu(_OnnxruntimeOperator):
    def _run(self, x: Any) -> tuple[Any]:
        return (0.5 * x * (1 + _erf(x * 0.5**0.5)),)


class DequantizeLinear(OpRun):
    op_schema = None

    def _run(self, x: Any, scale: Any, zero: Any = 0, axis: int = 1) -> tuple[Any]:
        shape = [-1 if at == axis % x.ndim else 1 for at in range(x.ndim)]
        return ((x.astype(np.float32) - np.float32(zero).reshape(shape)) * scale.reshape(shape),)


class Erf(OpRun):
    def _run(self, x: Any) -> tuple[Any]:
        return (_erf(x),)


class MatMulInteger(OpRun):
    def _run(self, a: Any, b: Any, a_zero: Any = 0, b_zero: Any = 0) -> tuple[Any]:
        # NumPy multiplies matrices fast only if they hold floats.
        product = (a.astype(np.float32) - a_zero) @ (b.astype(np.float32) - b_zero)
        return (product.astype(np.int32),)


def numpy_evaluator(graph: str | bytes) -> ReferenceEvaluator:
    of_onnxruntime: list[type[OpRun]] = [DynamicQuantizeMatMul, MultiHeadAttention, Gelu]
    standard: list[type[OpRun]] = [DequantizeLinear, Erf, MatMulInteger]
    return ReferenceEvaluator(graph, new_ops=of_onnxruntime + standard)


def _erf(x: Any) -> Any:
    """Approximate the error function, which NumPy lacks, to within 0.0004."""
    return np.tanh(x * (1.128379 + 0.100912 * x * x))
