"""Download a small Llama-family model and convert it to 8-bit GGUF for llama.cpp.

`scripts/install-tools llama` runs this in an environment of its own. Reading the weights
directly spares that environment PyTorch, which llama.cpp's converter needs.
"""

# mypy: disable-error-code="import-not-found"

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

MODEL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
HEADER_LENGTH_BYTES = 8


def read_json(path: Path) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(path.read_bytes())
    return document


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield each bfloat16 tensor of a safetensors file, widened to float32."""
    content = memoryview(path.read_bytes())
    header_end = HEADER_LENGTH_BYTES + int.from_bytes(content[:HEADER_LENGTH_BYTES], "little")
    header = json.loads(bytes(content[HEADER_LENGTH_BYTES:header_end]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{name} is {entry['dtype']}; only BF16 weights are supported.")
        start, end = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(content[header_end + start : header_end + end], "<u2")
        yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def interleave_rotary_pairs(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Put each rotary pair side by side; Transformers keeps them in a head's two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    token_ids = tokenizer["model"]["vocab"]
    tokens = sorted(token_ids, key=token_ids.get)
    control_ids = {token["id"] for token in tokenizer["added_tokens"]}
    token_types = [
        gguf.TokenType.CONTROL if token_ids[token] in control_ids else gguf.TokenType.NORMAL
        for token in tokens
    ]
    merges = [
        merge if isinstance(merge, str) else " ".join(merge)
        for merge in tokenizer["model"]["merges"]
    ]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(token_types)
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(value=False)
    writer.add_chat_template(read_json(folder / "tokenizer_config.json")["chat_template"])


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], folder: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for source_name, stored in read_tensors(folder / "model.safetensors"):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if "q_proj" in source_name:
            weights = interleave_rotary_pairs(stored, config["num_attention_heads"])
        elif "k_proj" in source_name:
            weights = interleave_rotary_pairs(stored, config["num_key_value_heads"])
        else:
            weights = stored

        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, eight_bit), raw_dtype=eight_bit)


def convert(folder: Path, destination: Path) -> None:
    config = read_json(folder / "config.json")
    writer = gguf.GGUFWriter(destination, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, config, folder)
    add_weights(writer, config, folder)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model's name on Hugging Face")
    parser.add_argument("destination", type=Path, help="the GGUF file to write")
    arguments = parser.parse_args()

    # Built beside its destination and then renamed, so a test never finds half a model.
    with tempfile.TemporaryDirectory(dir=arguments.destination.parent) as scratch:
        folder = Path(scratch)
        for filename in MODEL_FILES:
            hf_hub_download(arguments.model, filename, local_dir=folder)
        convert(folder, folder / "model.gguf")
        (folder / "model.gguf").replace(arguments.destination)


if __name__ == "__main__":
    main()
