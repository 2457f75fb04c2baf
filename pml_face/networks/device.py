"""Choosing the CPU or GPU on which networks run."""

import ctypes
import logging
import os
import warnings
from dataclasses import dataclass, replace

from pml_face.errors import ResourceError

log = logging.getLogger(__name__)

_MOST_WORKERS = 6
_GPU_BATCH = 64


@dataclass(frozen=True)
class Device:
    """A torch device name (`cpu` or CUDA), and how many threads to use. None means all."""

    name: str = "cpu"
    threads: int | None = None

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def workers(self) -> int:
        """The number of batches to work on at once. One decoder cannot feed more than a few."""
        return min(self.threads or usable_cores(), _MOST_WORKERS)

    def single(self) -> "Device":
        """Return this device with one thread, for a network that several workers call."""
        return replace(self, threads=1)

    def batch_size(self, on_cpu: int) -> int:
        """Return the batch size to use: a fixed one on a GPU, and else `on_cpu`."""
        return _GPU_BATCH if self.is_gpu else on_cpu


def choose_device(wanted: str = "auto", threads: int | None = None) -> Device:
    """Return the requested device, or for `auto` a working GPU if there is one, else the CPU."""
    if wanted == "cpu":
        return Device("cpu", threads)
    found = _count_gpus()
    if wanted == "auto":
        if found and (fault := _fault("cuda")):
            log.warning("Running on the CPU, as torch cannot use this GPU: %s", fault)
            found = 0
        return Device("cuda" if found else "cpu", threads)
    if int(wanted.partition(":")[2] or 0) >= found:
        raise ResourceError(f"device {wanted} is not there: {found} CUDA devices were found")
    if fault := _fault(wanted):
        raise ResourceError(f"torch cannot use device {wanted}: {fault}")
    return Device(wanted, threads)


def usable_cores() -> int:
    """Return how many cores this process may use, within its affinity and any cgroup quota."""
    import loky

    return loky.cpu_count()


def _count_gpus() -> int:
    # Asking the driver first spares machines without one the seconds that importing torch takes.
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _fault(name: str) -> str | None:
    """Return why torch cannot compute on a device, or None if it can.

    torch also lists GPUs that it has no kernels for.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 2, 2, device=name)
            torch.nn.functional.conv2d(ones, ones).cpu()
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None
