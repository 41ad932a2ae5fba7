"""Our kernels, from each library that `OUR_LIBRARIES` names. The one named `plain` runs them as written."""

import ctypes
import json
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from workloads import Array, Peer, Workload, timed


def call(run: Any, kernel: str, words: Any, only_dispatch: bool, calls: int) -> Any:
    return run(kernel.encode(), words, ctypes.c_size_t(calls), only_dispatch)


def peers(_name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    values = [*workload.sizes, *(word for array in (*inputs, out) for word in (array.ctypes.data, array.size))]
    words = (ctypes.c_size_t * len(values))(*values)
    for name, path in json.loads(os.environ["OUR_LIBRARIES"]).items():
        run = ctypes.CDLL(path).run
        run.restype = ctypes.c_char_p
        only_dispatch = name == "dispatch"
        kernel = f"{workload.kernel}_plain" if name == "plain" else workload.kernel
        repeat = partial(call, run, kernel, words, only_dispatch)
        yield Peer(name, timed(repeat), None if only_dispatch else lambda: out, repeat(0).decode())
