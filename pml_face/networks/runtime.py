"""Running a torch module: through ONNX Runtime on CPUs, and through torch on GPUs."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import onnxruntime
from filelock import FileLock
from numpy.typing import ArrayLike

from pml_face.arrays import Floats, Image
from pml_face.files.storage import cache_folder, cache_subfolder, replacing, warn_of_cache
from pml_face.networks.device import Device, usable_cores
from pml_face.networks.oom_retry import with_oom_retry

if TYPE_CHECKING:
    import torch


log = logging.getLogger(__name__)
_ON_CUDA = "CUDAExecutionProvider"  # only in the onnxruntime-gpu package
_MOST_THREADS = 16  # networks this small gain nothing from more

Loaded = TypeVar("Loaded")
_loading, _on_gpu = threading.RLock(), threading.Lock()

#: From a float32 batch of shape (n, 3, height, width) to the network's outputs.
Network: TypeAlias = Callable[[Floats], list[Floats]]


@dataclass(frozen=True)
class Blueprint:
    """How to build a torch module and export it to ONNX, for inputs of `side` pixels.

    `name` is its cache key, and must change whenever its weights do.
    """

    name: str
    build: Callable[[], "torch.nn.Module"]
    side: int
    any_size: bool = False


class loaded_once(cached_property[Loaded]):  # noqa: N801
    """A thread-safe cached property. All share one lock, as torch's exporter needs."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with _loading:
            return super().__get__(instance, owner)


def networks_folder() -> Path:
    return cache_folder() / "pml-networks"


def as_batch(images: list[Image], mean: ArrayLike = 127.5, std: ArrayLike = 128.0) -> Floats:
    """Stack images of one size into a normalised float32 batch of shape (n, 3, height, width)."""
    batch = np.stack(images).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    batch -= np.asarray(mean, np.float32)
    batch /= np.asarray(std, np.float32)
    return batch


def load_network(blueprint: Blueprint, device: Device) -> Network:
    """Load a network: in torch on a GPU, and as a cached ONNX export on a CPU.

    On a CPU, torch is imported only the first time, to export the module.
    """
    if device.is_gpu:
        return torch_network(blueprint.build(), device.name)
    return load_prepared(blueprint.name, partial(export, blueprint), device)


def load_prepared(name: str, prepare: Callable[[], bytes], device: Device) -> Network:
    """Load the ONNX network cached under `name`, calling the slow `prepare` if it is missing."""
    path = networks_folder() / f"{name}.onnx"
    with ExitStack() as turn:
        with suppress(OSError):  # the lock only spares several processes the same export
            cache_subfolder(path.parent.name)
            turn.enter_context(FileLock(path.with_suffix(".lock")))
        with suppress(Exception):  # missing or damaged; ONNX Runtime's errors share no base
            return load_onnx(path, device)
        log.info("Preparing %s for this machine (once)", name.split("-")[0])
        exported = prepare()
        try:
            with replacing(path) as scratch:
                scratch.write_bytes(exported)
        except OSError as error:
            warn_of_cache(cache_folder(), error.strerror)
    return load_onnx(exported, device)


def load_onnx(path: Path | bytes, device: Device) -> Network:
    """Load a plain convolutional ONNX model: in ONNX Runtime on a CPU, and in torch on a GPU."""
    if not device.is_gpu:
        return onnx_network(onnx_session(path, device))
    from pml_face.networks.onnx_in_torch import OnnxModule

    return torch_network(OnnxModule(path), device.name)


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
        providers.insert(0, (_ON_CUDA, {"device_id": int(device.name.partition(":")[2] or 0)}))
    return onnxruntime.InferenceSession(model, options, providers=providers)


def onnx_network(session: onnxruntime.InferenceSession) -> Network:
    """Wrap an ONNX Runtime session as a function from a batch to its outputs."""
    name = session.get_inputs()[0].name

    def run(batch: Floats) -> list[Floats]:
        return list(session.run(None, {name: batch}))

    return with_oom_retry(run) if _ON_CUDA in session.get_providers() else run


def torch_network(module: "torch.nn.Module", device: str) -> Network:
    """Wrap a torch module on `device` as a function from a NumPy batch to its outputs."""
    import torch

    module = module.eval().to(device)

    def run(batch: Floats) -> list[Floats]:
        # TF32 would move features away from the CPU's by more than rounding.
        # The flag is global, so threads take turns.
        with (
            _on_gpu,
            torch.inference_mode(),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        ):
            outputs = module(torch.from_numpy(batch).to(device))
        return [out.cpu().numpy() for out in (outputs if isinstance(outputs, tuple) else [outputs])]

    return with_oom_retry(run)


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
