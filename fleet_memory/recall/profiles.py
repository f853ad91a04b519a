"""What is known of each supported embedding model: its files, and how to read its vectors."""

from collections.abc import Mapping
from typing import NamedTuple

from fleet_memory.core.memory import DEFAULT_MODEL


class ModelProfile(NamedTuple):
    name: str = ""
    revision: str = "main"
    files: Mapping[str, tuple[int, str]] = {}
    """The size and SHA-256 of each file."""
    calibration: str = ""
    """The name of its file in `calibration/`. Without one, a pack goes by words alone."""
    pools_first_token: bool = False
    """Whether a text's vector is its first token's, rather than the mean of all."""
    token_centring: float = 0.5
    """How much of their mean is taken from a text's token vectors."""
    unrelated: float = 0.0
    """The cosine of two unrelated texts. All cosines are rescaled so that it becomes 0."""
    related: float = float("inf")
    """The sum of cosine and token match from which a search shows a memory of a low cosine."""
    duplicate: float = 0.8
    """The rescaled cosine from which two memories seem to say the same."""
    cosine_weight: float = 0.15
    words_weight: float = 0.1
    """With `cosine_weight`, what a search adds to a memory's token match."""

    @property
    def megabytes(self) -> int:
        return round(sum(size for size, _ in self.files.values()) / 1e6)


GRANITE = ModelProfile(
    DEFAULT_MODEL,
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    {
        "config.json": (697, "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf"),
        "sentencepiece.bpe.model": (
            5_069_051,
            "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865",
        ),
        "model.safetensors": (
            214_000_232,
            "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
        ),
    },
    calibration="granite",
    pools_first_token=True,
    token_centring=1.0,
    unrelated=0.5,
    related=0.4,
    duplicate=0.7,
    cosine_weight=0.25,
    words_weight=0.05,
)
MINILM = ModelProfile(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        "tokenizer.json": (
            711_661,
            "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        ),
        "onnx/model_quantized.onnx": (
            22_972_370,
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        ),
    },
    calibration="minilm",
)
PROFILES = {each.name: each for each in (GRANITE, MINILM)}
UNKNOWN = ModelProfile()
