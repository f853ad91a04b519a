"""Installs the embedding model, and for the benchmarks the peers, into a private folder.

Usage: install.py FOLDER [--peers]
"""

import shutil
import subprocess
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

from fleet_memory.recall.model_download import download
from fleet_memory.recall.model_files import TOKENIZER_FILE
from fleet_memory.recall.profiles import MINILM, PROFILES

SERVER_MEMORY = "@modelcontextprotocol/server-memory@2026.8.31"
# It cannot save with tokenizers 1.0.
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
    if not (peers / "service/bin/memory").exists():
        environment = peers / "service"
        subprocess.run([peers_python(), "-m", "venv", "--without-pip", environment], check=True)
        pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", *MEMORY_SERVICE], check=True)
    # Its default model, all-MiniLM-L6-v2 at full precision, where it would download it to.
    model = peers / "cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
    model.mkdir(parents=True, exist_ok=True)
    for name in (TOKENIZER_FILE, "onnx/model.onnx"):
        if not (model / Path(name).name).exists():
            fetched = hf_hub_download(MINILM.name, name, cache_dir=peers / "hub")
            shutil.copyfile(fetched, model / Path(name).name)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    install_model(folder)
    if "--peers" in sys.argv:
        install_peers(folder)
