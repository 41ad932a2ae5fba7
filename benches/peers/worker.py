"""Holds one family of peers in a process of its own, and answers a line of JSON with a line of JSON.

`["prepare", workload]` checks each peer's result and lists the peers; `["sample", peer]` gives seconds per call.
"""

import importlib
import json
import math
import os
import sys
from dataclasses import replace
from typing import Any

import numpy as np
from workloads import TOLERANCE, Array, Peer, aligned, named

SAMPLE_SECONDS = 0.015
# Native peers hold only the addresses of the current workload's arrays.
KEPT_ALIVE: list[object] = []


def checked(peer: Peer, name: str, found: Array, expected: Array) -> Peer:
    """Fail if the peer is wrong. Integers that are off within its slack are described in its note."""
    errors = np.abs(found - expected)
    is_float = found.dtype.kind == "f"
    if not errors.max() <= (TOLERANCE * np.abs(expected).max() if is_float else peer.slack):
        raise AssertionError(f"{peer.name} is wrong on {name}: off by up to {errors.max():.3g}")
    if is_float or not errors.any():
        return peer
    return replace(peer, note=f"{np.mean(errors > 0):.0%} differ, by up to {errors.max():.0f}")


def prepare(family: Any, name: str) -> dict[str, tuple[Peer, int]]:
    """Return each peer with the calls that fill a sample."""
    workload = named(name)
    inputs, out = workload.inputs(), aligned(workload.output_shape, workload.dtype)
    KEPT_ALIVE[:] = [inputs, out]
    ready, expected = {}, None
    for peer in family.peers(name, workload, inputs, out):
        out.fill(0)
        peer.run(1)
        if peer.result is not None:
            if expected is None:
                expected = workload.reference(*(array.astype(np.float64) for array in inputs))
            peer = checked(peer, name, np.asarray(peer.result()).reshape(expected.shape), expected)
        calls = 1
        while (seconds := peer.run(calls)) < SAMPLE_SECONDS / 4:
            calls *= 4
        ready[peer.name] = (peer, math.ceil(calls * SAMPLE_SECONDS / seconds))
    return ready


def main() -> None:
    # Libraries may print, so replies get a copy of standard output to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    family, ready = importlib.import_module(f"with_{sys.argv[1]}"), {}
    for line in sys.stdin:
        verb, argument = json.loads(line)
        reply: object
        if verb == "prepare":
            ready = prepare(family, argument)
            reply = {name: peer.note for name, (peer, _) in ready.items()}
        else:
            peer, calls = ready[argument]
            # The last peer's turn has emptied the caches.
            peer.run(math.ceil(calls / 4))
            reply = peer.run(calls) / calls
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
