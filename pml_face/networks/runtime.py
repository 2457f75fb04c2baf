"""Loading a network: into ONNX Runtime for a CPU, and into the GPU server for a GPU."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import cv2
import numpy as np
import onnxruntime
from filelock import FileLock
from numpy.typing import ArrayLike

from pml_face.arrays import Floats, Image
from pml_face.files.storage import cache_folder, cache_subfolder, replacing, warn_of_cache
from pml_face.networks.device import Device, usable_cores
from pml_face.networks.gpu_client import GpuServer
from pml_face.networks.oom_retry import with_oom_retry

if TYPE_CHECKING:
    import torch


log = logging.getLogger(__name__)
_ON_CUDA = "CUDAExecutionProvider"  # only in the onnxruntime-gpu package
_MOST_THREADS = 16  # networks this small gain nothing from more

Loaded = TypeVar("Loaded")
_loading = threading.RLock()

#: From RGB images of one size to the network's outputs, each with a row for every image.
Network: TypeAlias = Callable[[Sequence[Image]], list[Floats]]


@dataclass(frozen=True)
class Blueprint:
    """How to build a network whose input is `side` pixels square, scaled as (x − mean) / std.

    `name` is its cache key, and must change whenever its weights do. `build` must be picklable.
    """

    name: str
    build: Callable[[], "torch.nn.Module"]
    side: int
    any_size: bool = False
    mean: ArrayLike = 127.5
    std: ArrayLike = 128.0
    #: Makes the ONNX file for a CPU. By default, the module is exported.
    for_cpu: Callable[[], bytes] | None = None


class loaded_once(cached_property[Loaded]):  # noqa: N801
    """A thread-safe cached property. All share one lock, as torch's exporter needs."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with _loading:
            return super().__get__(instance, owner)


def networks_folder() -> Path:
    return cache_folder() / "pml-networks"


def as_batch(images: Sequence[Image], mean: ArrayLike = 127.5, std: ArrayLike = 128.0) -> Floats:
    """Stack images of one size into a normalised float32 batch of shape (n, 3, height, width)."""
    batch = np.empty((len(images), 3, *images[0].shape[:2]), np.float32)
    for planes, image in zip(batch, images, strict=True):
        planes[0], planes[1], planes[2] = cv2.split(image)  # NumPy's transpose is far slower
    if np.any(mean) or np.any(np.not_equal(std, 1)):
        batch -= np.asarray(mean, np.float32)
        batch /= np.asarray(std, np.float32)
    return batch


def load_network(blueprint: Blueprint, device: Device) -> Network:
    """Load a network: in the GPU server's torch, or as a cached ONNX file on a CPU.

    On a CPU, torch is imported only to export a module, and so at most once on a machine.
    """
    if device.is_gpu:
        return GpuServer.of(device).network(blueprint)
    prepare = blueprint.for_cpu or partial(export, blueprint)
    run = onnx_function(load_cached(blueprint.name, prepare, partial(onnx_session, device=device)))
    return lambda images: run(as_batch(images, blueprint.mean, blueprint.std))


def load_cached(
    name: str, prepare: Callable[[], bytes], load: Callable[[Path | bytes], Loaded]
) -> Loaded:
    """Load the ONNX file cached under `name`, calling the slow `prepare` if it is missing."""
    path = networks_folder() / f"{name}.onnx"
    with ExitStack() as turn:
        with suppress(OSError):  # the lock only spares several processes the same export
            cache_subfolder(path.parent.name)
            turn.enter_context(FileLock(path.with_suffix(".lock")))
        with suppress(Exception):  # missing or damaged; ONNX Runtime's errors share no base
            return load(path)
        log.info("Preparing %s for this machine (once)", name.split("-")[0])
        exported = prepare()
        try:
            with replacing(path) as scratch:
                scratch.write_bytes(exported)
        except OSError as error:
            warn_of_cache(cache_folder(), error.strerror)
    return load(exported)


def onnx_module(name: str, prepare: Callable[[], bytes]) -> "torch.nn.Module":
    """Return a torch module that runs the ONNX file cached under `name`."""
    from pml_face.networks.onnx_in_torch import OnnxModule

    return load_cached(name, prepare, OnnxModule)


def onnx_session(model: Path | bytes, device: Device) -> onnxruntime.InferenceSession:
    """Open an ONNX Runtime session with the device's threads, on CUDA if that is available."""
    onnxruntime.disable_telemetry_events()  # in case the program loaded it before us
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = device.threads or min(usable_cores(), _MOST_THREADS)
    options.log_severity_level = 4
    # Idle threads that spin would take the cores from the decoder and from the next network.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers: list[Any] = ["CPUExecutionProvider"]
    if device.is_gpu and _ON_CUDA in onnxruntime.get_available_providers():
        providers.insert(0, (_ON_CUDA, {"device_id": device.index}))
    return onnxruntime.InferenceSession(model, options, providers=providers)


def onnx_function(session: onnxruntime.InferenceSession) -> Callable[[Floats], list[Floats]]:
    """Wrap an ONNX Runtime session as a function from a float32 batch to its outputs."""
    name = session.get_inputs()[0].name

    def run(batch: Floats) -> list[Floats]:
        return list(session.run(None, {name: batch}))

    return with_oom_retry(run) if _ON_CUDA in session.get_providers() else run


def export(blueprint: Blueprint) -> bytes:
    """Build a blueprint's module, and return it as the bytes of an ONNX file."""
    import torch

    module = blueprint.build().eval()
    example = torch.zeros(2, 3, blueprint.side, blueprint.side)
    free = torch.export.Dim.DYNAMIC
    axes = dict.fromkeys((0, 2, 3) if blueprint.any_size else (0,), free)
    program = torch.onnx.export(
        module,
        (example,),
        input_names=["images"],
        dynamic_shapes=(axes,),
        dynamo=True,
        verbose=False,
    )
    assert program
    return program.model_proto.SerializeToString()
