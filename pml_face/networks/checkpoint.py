"""Reading the tensors of a torch checkpoint, without letting the file run code.

`torch.load(weights_only=True)` refuses the format from before torch 1.6, in which MTCNN and
FaceNet are published. Both formats are a pickle that refers to blocks of raw numbers, so this
reads the pickle with nothing on offer but dictionaries and views of those blocks.
"""

import math
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import torch

from pml_face.errors import WeightsError

_ZIP_SIGNATURE, _PRE_ZIP_SIGNATURE = b"PK\x03\x04", 0x1950A86A20F9469CFC6C
_NUMBER_TYPES = {
    "BFloat16Storage": torch.bfloat16,
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "QInt8Storage": torch.int8,
    "ShortStorage": torch.int16,
}
_PACKED = "_packed_params._packed_params"


def load_weights(module: torch.nn.Module, path: Path, network: str, prefix: str = "") -> Any:
    """Fill every weight of `module` from a checkpoint whose keys start with `prefix`.

    Other tensors, such as those of a classifier that was used in training, are ignored.
    """
    try:
        saved = _unpacked(read_checkpoint(path))
        module.load_state_dict({key: saved[prefix + key] for key in module.state_dict()})
    except PermissionError as error:
        raise WeightsError(f"{path}: {error.strerror}") from error
    except Exception as error:  # damage can surface in the zip, the pickle or any tensor
        raise WeightsError(f"{path}: not a checkpoint of {network}, or damaged") from error
    if not all(weight.isfinite().all() for weight in module.state_dict().values()):
        raise WeightsError(f"{path}: the weights hold NaN or infinity")
    return module.eval()


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read a state dict that `torch.save` wrote, in the zip format or the older one."""
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
        file.seek(0)
        return (_read_zip if is_zip else _read_pre_zip)(file, path.stat().st_size)


def _unpacked(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the state dict with each quantised linear layer as a float weight and bias."""
    for key in [key for key in saved if key.endswith(_PACKED)]:
        (steps, scale, zero), bias = saved[key]
        layer = key.removesuffix(_PACKED)
        saved[layer + "weight"], saved[layer + "bias"] = (steps.float() - zero) * scale, bias
    return saved


def _quantised(block: torch.Tensor, start: int, shape: Any, steps: Any, how: Any, *_: Any) -> Any:
    """Return a quantised tensor's integers, scale and zero point.

    torch has deprecated its own type for these.
    """
    _, scale, zero = how
    if math.prod(shape) > len(block):
        raise ValueError("a tensor is larger than its block")
    return block.as_strided(shape, steps, start), scale, zero


def _read_zip(file: IO[bytes], size: int) -> Any:
    with zipfile.ZipFile(file) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{folder}/data.pkl") as pickled:
            reader = _TensorUnpickler(pickled, size)
            saved = reader.load()
        for key, block in reader.blocks.items():
            with archive.open(f"{folder}/data/{key}") as numbers:
                _fill(block, numbers)
    return saved


def _read_pre_zip(file: IO[bytes], size: int) -> Any:
    """Read the format from before torch 1.6.

    It is five pickles (signature, version, platform, content, block order), then the blocks.
    """
    if _TensorUnpickler(file, 0).load() != _PRE_ZIP_SIGNATURE:
        raise ValueError("not a checkpoint")
    for _ in ("version", "platform"):
        _TensorUnpickler(file, 0).load()
    reader = _TensorUnpickler(file, size)
    saved = reader.load()
    for key in _TensorUnpickler(file, 0).load():
        block = reader.blocks.pop(key)
        if int.from_bytes(file.read(8), "little") != len(block):
            raise ValueError("a block has another length than was promised")
        _fill(block, file)
    if reader.blocks:
        raise ValueError("a block is missing")
    return saved


def _fill(block: torch.Tensor, file: Any) -> None:
    if file.readinto(block.view(torch.uint8).numpy()) != block.nbytes:
        raise EOFError


class _TensorUnpickler(pickle.Unpickler):
    """A restricted unpickler whose tensors are views of `blocks`, which the caller then fills."""

    def __init__(self, file: IO[bytes], most_bytes: int) -> None:
        super().__init__(file, encoding="utf-8")
        self.blocks: dict[str, torch.Tensor] = {}
        self._room = most_bytes

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch", _ if name in _NUMBER_TYPES:
                return _NUMBER_TYPES[name]
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda block, start, shape, steps, *_: block.as_strided(shape, steps, start)
            case "torch", "qint8" | "per_tensor_affine":
                return name
            case "torch._utils", "_rebuild_qtensor":
                return lambda *parts: _quantised(*parts)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"{module}.{name} has no place among weights")

    def persistent_load(self, reference: Any) -> torch.Tensor:
        _, dtype, key, _device, length, *_ = reference
        if key not in self.blocks:
            self._room -= length * dtype.itemsize
            if self._room < 0:
                raise ValueError("the tensors are larger than the file")
            self.blocks[key] = torch.empty(length, dtype=dtype)
        return self.blocks[key]
