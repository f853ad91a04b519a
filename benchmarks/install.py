"""Installs the embedding model, and for the benchmarks the peers, into a private folder.

Usage: install.py FOLDER [--peers]
"""

import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from fleet_memory.recall.model_download import download
from fleet_memory.recall.profiles import MINILM, PROFILES, TOKENIZER_FILE

SERVER_MEMORY = "@modelcontextprotocol/server-memory@2026.8.31"
ORIGINAL_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TOKENIZER_DETAILS = ("config.json", "special_tokens_map.json", "tokenizer_config.json", "vocab.txt")
# Both were written for tokenizers before 1.0.
MEMPALACE = ("mempalace==3.11.0", "tokenizers==0.23.3")
MEMORY_SERVICE = ("mcp-memory-service[sqlite]==12.4.0", "tokenizers==0.23.3")


def install_model(tools):
    for name in PROFILES:
        download(name, tools / "hub")


def peers_python():
    check = "import sqlite3; sqlite3.Connection.enable_load_extension"
    for python in (sys.executable, "/usr/bin/python3"):
        if subprocess.run([python, "-c", check], capture_output=True).returncode == 0:
            return python
    sys.exit("mcp-memory-service needs a Python that can load SQLite extensions.")


def install_peers(tools):
    peers = tools / "peers"
    if not (peers / "node_modules").exists():
        npm = ["npm", "install", "--prefix", peers, "--no-package-lock", "--ignore-scripts"]
        subprocess.run([*npm, SERVER_MEMORY], check=True)
    for name, program, packages in (
        ("service", "memory", MEMORY_SERVICE),
        ("mempalace", "mempalace", MEMPALACE),
    ):
        if not (peers / name / "bin" / program).exists():
            subprocess.run(
                [peers_python(), "-m", "venv", "--without-pip", peers / name], check=True
            )
            pip = [sys.executable, "-m", "pip", "--python", peers / name / "bin/python"]
            subprocess.run([*pip, "install", "--quiet", *packages], check=True)
    # Their default model, all-MiniLM-L6-v2 at full precision, where they would download it to.
    for owner in ("mcp_memory", "chroma"):
        model = peers / f"cache/{owner}/onnx_models/all-MiniLM-L6-v2/onnx"
        model.mkdir(parents=True, exist_ok=True)
        for name in (TOKENIZER_FILE, "onnx/model.onnx", *TOKENIZER_DETAILS):
            if not (model / Path(name).name).exists():
                source = MINILM.name if name not in TOKENIZER_DETAILS else ORIGINAL_MINILM
                shutil.copyfile(
                    hf_hub_download(source, name, cache_dir=peers / "hub"), model / Path(name).name
                )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    install_model(folder)
    if "--peers" in sys.argv:
        install_peers(folder)
