"""Choosing where networks run."""

import ctypes
import os
from dataclasses import dataclass

from pml_face.errors import ResourceError


@dataclass(frozen=True)
class Device:
    """`cpu` or a CUDA device as torch names it, and how many threads to use (None: all)."""

    name: str = "cpu"
    threads: int | None = None

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"


def choose_device(wanted: str = "auto", threads: int | None = None) -> Device:
    """The device asked for, or for `auto` a GPU if there is one."""
    if wanted == "cpu":
        return Device("cpu", threads)
    found = _count_gpus()
    if wanted == "auto":
        return Device("cuda" if found else "cpu", threads)
    if int(wanted.partition(":")[2] or 0) >= found:
        raise ResourceError(f"device {wanted} is not there: {found} CUDA devices were found")
    return Device(wanted, threads)


def usable_cores() -> int:
    """The cores that this process may run on, which in a container are not all of the host's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _count_gpus() -> int:
    # Asking the driver first spares machines without one the seconds that importing torch takes.
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
