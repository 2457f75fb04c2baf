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
    #: Whether `auto` chose this GPU, so that the CPU may take its place if it does not work.
    is_optional: bool = False
    #: The address and key of the GPU server to use, if another process has started one.
    server: tuple[object, bytes] | None = None
    #: Whether video is decoded on this GPU too, where its video engine can.
    decodes: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def index(self) -> int:
        return int(self.name.partition(":")[2] or 0)

    @property
    def workers(self) -> int:
        """The number of batches to work on at once. One decoder cannot feed more than a few."""
        return min(self.threads or usable_cores(), _MOST_WORKERS)

    def single(self) -> "Device":
        """Return this device with one thread, for a network that several workers call."""
        return replace(self, threads=1)

    def replaced_by_cpu(self, fault: ResourceError) -> "Device":
        """Return the CPU in place of this faulty GPU, or raise the fault if it was asked for."""
        if not self.is_optional:
            raise fault
        log.warning("Running on the CPU, as %s", fault)
        return Device("cpu", self.threads)

    def batch_size(self, on_cpu: int) -> int:
        """Return the batch size to use: a fixed one on a GPU, and else `on_cpu`."""
        return _GPU_BATCH if self.is_gpu else on_cpu


def device_for(wanted: str, is_worth_a_gpu: bool = False) -> Device:
    """Return the device for a job of the face networks, without importing torch.

    `auto` takes a GPU only if the job `is_worth_a_gpu`, whose start takes seconds.
    """
    if wanted == "auto":
        return Device("cuda", is_optional=True) if is_worth_a_gpu and has_driver() else Device()
    if wanted != "cpu" and not has_driver():
        raise ResourceError(f"device {wanted} is not there: 0 CUDA devices were found")
    return Device(wanted)


def choose_device(wanted: str = "auto", threads: int | None = None) -> Device:
    """Return a working device for a long job that runs torch in this process."""
    device = device_for(wanted, is_worth_a_gpu=True)
    try:
        if device.is_gpu:
            check_gpu(device.name)
    except ResourceError as error:
        device = device.replaced_by_cpu(error)
    return Device(device.name, threads)


def usable_cores() -> int:
    """Return how many cores this process may use, within its affinity and any cgroup quota."""
    import loky

    return loky.cpu_count()


def worker_environment(threads: int) -> dict[str, str]:
    """Return the environment variables for a process that shares the cores with others."""
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
    # glibc would hand each frame's memory back to the system, and then fault it in again.
    return limits | {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


def check_gpu(name: str) -> None:
    """Raise `ResourceError` unless torch can compute on a device.

    torch also lists GPUs that it has no kernels for.
    """
    import torch

    if name.startswith("cuda") and Device(name).index >= (found := torch.cuda.device_count()):
        raise ResourceError(f"device {name} is not there: {found} CUDA devices were found")
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 2, 2, device=name)
            torch.nn.functional.conv2d(ones, ones).cpu()
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ResourceError(f"torch cannot use device {name}: {cause}") from error


def has_driver() -> bool:
    """Return whether NVIDIA's driver is installed, which takes no time to ask."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True
