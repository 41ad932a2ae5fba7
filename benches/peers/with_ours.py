"""Our kernels, from each library that `OUR_LIBRARIES` names."""

import ctypes
import json
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from workloads import Array, Peer, Workload, timed


def call(run: Any, workload: Workload, words: Any, only_dispatch: bool, calls: int) -> Any:
    return run(workload.kernel.encode(), words, ctypes.c_size_t(calls), only_dispatch)


def peers(_name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    values = [*workload.sizes, *(word for array in (*inputs, out) for word in (array.ctypes.data, array.size))]
    words = (ctypes.c_size_t * len(values))(*values)
    for name, path in json.loads(os.environ["OUR_LIBRARIES"]).items():
        run = ctypes.CDLL(path).run
        run.restype = ctypes.c_char_p
        only_dispatch = name == "dispatch"
        repeat = partial(call, run, workload, words, only_dispatch)
        yield Peer(name, timed(repeat), None if only_dispatch else lambda: out, repeat(0).decode())
