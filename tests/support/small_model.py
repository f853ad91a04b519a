"""Converts SmolLM2-135M-Instruct to GGUF for the llama.cpp tests. Usage: small_model.py OUT.gguf"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name, cache):
    return Path(hf_hub_download(MODEL, name, cache_dir=cache))


def describe(writer, config, tokenizer, chat):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    kinds = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([kinds[number in special] for number in range(len(vocabulary))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])


def tensors(path, config):
    raw = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    index = json.loads(raw[8:start].tobytes())
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, about in index.items():
        low, high = about["data_offsets"]
        bfloat16 = np.asarray(raw[start + low : start + high]).view(np.uint16)
        tensor = (bfloat16.astype(np.uint32) << 16).view(np.float32).reshape(about["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary halves
            tensor = (
                tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        stored = tensor.astype(np.float16) if tensor.ndim == 2 else tensor
        yield names.get_name(name, try_suffixes=(".weight",)), stored


def main(out):
    cache, partial = out.parent / "hub", out.with_suffix(".partial")
    parts = ("config", "tokenizer", "tokenizer_config")
    config, tokenizer, chat = (json.loads(fetch(f"{p}.json", cache).read_bytes()) for p in parts)
    writer = gguf.GGUFWriter(partial, "llama")
    describe(writer, config, tokenizer, chat)
    for name, tensor in tensors(fetch("model.safetensors", cache), config):
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
