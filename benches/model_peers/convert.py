"""Downloads the two models into the current folder, and writes the files that the peers read. It skips what exists."""

import ctypes
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

LLAMA = Path("SmolLM2-135M-Instruct")
BERT = Path("all-MiniLM-L6-v2")
COMMON_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
DOWNLOADS = [
    (f"HuggingFaceTB/{LLAMA}", LLAMA, [*COMMON_FILES, "tokenizer_config.json"]),
    (f"sentence-transformers/{BERT}", BERT, [*COMMON_FILES, "sentence_bert_config.json", "1_Pooling/config.json"]),
    (f"Xenova/{BERT}", BERT, ["onnx/model.onnx"]),
]


def read_bf16(path: Path) -> dict[str, NDArray[np.float32]]:
    """Read a safetensors file by hand, since numpy lacks its type."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        bits = np.frombuffer(data[start + first : start + end], np.uint16).astype(np.uint32) << 16
        tensors[name] = bits.view(np.float32).reshape(entry["shape"])
    return tensors


def write_gguf(matrix_format: str, path: Path) -> None:
    """llama.cpp's own converter would need PyTorch and Transformers."""
    config = json.loads((LLAMA / "config.json").read_text())
    head_dim = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{matrix_format}"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_dim)
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((LLAMA / "tokenizer.json").read_text())
    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(LLAMA, load_merges=True).add_to_gguf(writer, quiet=True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in read_bf16(LLAMA / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # In GGUF, the rotary embedding pairs neighbours, and not the two halves of a head.
            tensor = tensor.reshape(-1, 2, head_dim // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        ty = gguf.GGMLQuantizationType[matrix_format if tensor.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(tensor, ty), raw_dtype=ty)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise_gguf(mix: str, path: Path) -> None:
    """This is the call that `llama-quantize` makes."""
    parameters = llama_cpp.llama_model_quantize_default_params()
    parameters.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{mix}")
    if llama_cpp.llama_model_quantize(bytes(LLAMA / "F16.gguf"), bytes(path), ctypes.byref(parameters)):
        raise RuntimeError(f"llama.cpp cannot quantise to {mix}")


def quantise_onnx(path: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(BERT / "onnx/model.onnx", path, ["MatMul"], per_channel=True, weight_type=QuantType.QInt8)


def make(path: Path, write: Callable[[Path], None]) -> None:
    """An interrupted run leaves no file that would pass for a whole one."""
    if not path.exists():
        unfinished = path.with_stem("unfinished")
        write(unfinished)
        unfinished.rename(path)


def main() -> None:
    llama_cpp._logger.set_verbose(False)
    for repository, folder, files in DOWNLOADS:
        for file in files:
            if not (folder / file).exists():
                hf_hub_download(repository, file, local_dir=folder)
    for matrix_format in ("F16", "BF16"):
        make(LLAMA / f"{matrix_format}.gguf", partial(write_gguf, matrix_format))
    for mix in ("Q8_0", "Q4_0"):
        make(LLAMA / f"{mix}.gguf", partial(quantise_gguf, mix))
    make(BERT / "onnx/int8.onnx", quantise_onnx)


if __name__ == "__main__":
    main()
