"""The supported embedding models: their files, where those lie, and how to read their vectors.

The files are found without importing the hub's client.
"""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.memory import DEFAULT_MODEL
from fleet_memory.core.paths import is_absolute
from fleet_memory.platform.home import expand
from fleet_memory.recall.semantic_client import Similarity

TOKENIZER_FILE = "tokenizer.json"
NETWORK_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class SearchWeights(NamedTuple):
    """What a search adds to the token match. `benchmarks/fit_search.py` chooses them."""

    cosine: float
    typicality: float
    """Counts against a memory."""
    words: float

    def by_meaning(self, near: Similarity) -> float:
        return near.token_match + self.cosine * near.cosine - self.typicality * near.typicality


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
    weights: SearchWeights = SearchWeights(cosine=0.15, typicality=0, words=0.1)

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
    related=0.43,
    duplicate=0.7,
    weights=SearchWeights(cosine=0.4, typicality=0.4, words=0.05),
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
    weights=SearchWeights(cosine=0.4, typicality=0.4, words=0.1),
)
PROFILES = {each.name: each for each in (GRANITE, MINILM)}
UNKNOWN = ModelProfile()


def is_folder(model: str) -> bool:
    return is_absolute(model) or model.startswith("~")


def hub_cache(env: Mapping[str, str]) -> Path:
    """Return the folder that `huggingface_hub.constants` would name.

    That module is too slow for a hook, and reads only this process's environment.
    """
    hf_home = env.get("HF_HOME") or f"{env.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE") or f"{hf_home}/hub"
    if "$" in cache:
        from fleet_memory.core.shell_text import expand_variables

        cache = expand_variables(cache, env)
    return expand(cache, env)


def may_download(model: str, env: Mapping[str, str]) -> bool:
    setting = env.get("HF_HUB_OFFLINE") or env.get("TRANSFORMERS_OFFLINE", "")
    offline = setting.lower() in ("1", "true", "yes", "on")
    return bool(model) and not (offline or is_folder(model))


def network_in(folder: Path) -> Path | None:
    """Return the model's ONNX file, or None if the folder lacks it or the tokenizer."""
    found = (folder / name for name in NETWORK_FILES if os.path.isfile(folder / name))
    return next(found, None) if os.path.isfile(folder / TOKENIZER_FILE) else None


def profile_of(folder: Path) -> ModelProfile:
    """Return the profile of the model in a folder, going by the sizes of its files."""
    for profile in PROFILES.values():
        with contextlib.suppress(OSError):
            sizes = {name: os.path.getsize(folder / name) for name in profile.files}
            if all(sizes[name] == size for name, (size, _) in profile.files.items()):
                return profile
    return UNKNOWN


def holds_a_model(folder: Path) -> bool:
    return bool(profile_of(folder).name or network_in(folder))


def find_model(model: str, env: Mapping[str, str]) -> Path | None:
    if is_folder(model):
        folders = [expand(model, env)]
    else:
        repository = hub_cache(env) / f"models--{model.replace('/', '--')}"
        folders = sorted(repository.glob("snapshots/*")) if model else []
    return next(filter(holds_a_model, folders), None)
