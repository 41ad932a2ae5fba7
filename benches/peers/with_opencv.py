"""OpenCV, whose blur rounds to the nearest byte where ours rounds down."""

from collections.abc import Iterator
from functools import partial

import cv2
from workloads import Array, Peer, Workload, from_python


def peers(_name: str, workload: Workload, inputs: list[Array], out: Array) -> Iterator[Peer]:
    cv2.setNumThreads(1)
    if workload.kernel == "box_blur":
        blur = partial(cv2.blur, inputs[0], (3, 3), out, borderType=cv2.BORDER_REPLICATE)
        yield from_python("OpenCV", blur, slack=1)
