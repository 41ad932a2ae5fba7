"""Keeps one of the peers' models loaded, and answers each line of JSON with one.

The arguments, and the requests for times, are those of `examples/models/timing`. In place of tokens a request may hold
text. The answer is then its greedy continuation by that many tokens, or its embedding.
"""

import json
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np


class LlamaCpp:
    """The library's C interface with its default settings, as `llama-bench` drives it."""

    def __init__(self, path: Path, threads: int) -> None:
        import llama_cpp

        self.api = llama_cpp
        self.model = llama_cpp.Llama(
            str(path), n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False
        )

    def feed(self, tokens: list[int]) -> int:
        array = (self.api.llama_token * len(tokens))(*tokens)
        if self.api.llama_decode(self.model.ctx, self.api.llama_batch_get_one(array, len(tokens))):
            raise RuntimeError("llama.cpp cannot decode")
        logits = self.api.llama_get_logits_ith(self.model.ctx, -1)
        return int(np.ctypeslib.as_array(logits, (self.model.n_vocab(),)).argmax())

    def generate(self, prompt: list[int], steps: int) -> tuple[list[int], list[float]]:
        self.api.llama_memory_clear(self.api.llama_get_memory(self.model.ctx), False)
        start = perf_counter()
        tokens = [self.feed(prompt)]
        middle = perf_counter()
        for _ in range(steps):
            tokens.append(self.feed(tokens[-1:]))
        return tokens, [middle - start, perf_counter() - middle]

    def time(self, tokens: list[int], steps: int) -> list[float]:
        return self.generate(tokens, steps)[1]

    def result(self, text: str, count: int) -> object:
        tokens, _ = self.generate(self.model.tokenize(text.encode(), special=True), count - 1)
        end = self.model.token_eos()
        return self.model.detokenize(tokens[: [*tokens, end].index(end)]).decode()


class OnnxRuntime:
    def __init__(self, folder: Path, file: str, threads: int) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        self.folder = folder
        self.session = ort.InferenceSession(folder / "onnx" / file, options, ["CPUExecutionProvider"])

    def feeds(self, tokens: list[int]) -> dict[str, Any]:
        ids = np.array([tokens], np.int64)
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}

    def time(self, tokens: list[int], repeats: int) -> list[float]:
        feeds, times = self.feeds(tokens), []
        for _ in range(repeats):
            start = perf_counter()
            self.session.run(None, feeds)
            times.append(perf_counter() - start)
        return times

    def result(self, text: str, _count: int) -> object:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(self.folder / "tokenizer.json").compile()
        tokens = list(tokenizer.encode(text, padding=None, truncation=None).ids)
        mean = self.session.run(None, self.feeds(tokens))[0][0].mean(axis=0)
        return (mean / np.linalg.norm(mean)).tolist()


def main() -> None:
    kind, path, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    onnx_file = {"f32": "model.onnx", "int8": "int8.onnx"}.get(kind)
    peer = OnnxRuntime(path, onnx_file, threads) if onnx_file else LlamaCpp(path, threads)
    for line in sys.stdin:
        request, count = json.loads(line)
        reply = peer.result(request, count) if isinstance(request, str) else peer.time(request, count)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
