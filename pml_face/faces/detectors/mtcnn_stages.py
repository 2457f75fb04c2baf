"""facenet-pytorch's MTCNN networks, rewritten into equal ones that ONNX Runtime runs faster."""

from pathlib import Path
from typing import Any

import facenet_pytorch
import torch
from torch.nn.functional import pad

from pml_face.networks.checkpoint import load_weights

_CHANNEL_BLOCK = 16  # ONNX Runtime's fast kernels need whole blocks of channels


class _SplitPrelu(torch.nn.Module):
    """A PReLU built from ReLU, as ONNX Runtime's own costs as much as the convolutions."""

    def __init__(self, slopes: torch.Tensor) -> None:
        super().__init__()
        self.slopes = torch.nn.Parameter(slopes.detach()[:, None, None])
        self.remainders = torch.nn.Parameter(1 - self.slopes.detach())

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps * self.slopes + maps.relu() * self.remainders


def build_stage(name: str) -> Any:
    """Build `PNet`, `RNet` or `ONet`, with the weights that facenet-pytorch ships."""
    shipped = Path(facenet_pytorch.__file__).parent / "data" / f"{name.lower()}.pt"
    stage = load_weights(getattr(facenet_pytorch, name)(pretrained=False), shipped, "MTCNN")
    _widen_first_layer(stage)
    for layer, module in list(stage.named_children()):
        if isinstance(module, torch.nn.PReLU) and hasattr(stage, layer.replace("prelu", "conv")):
            setattr(stage, layer, _SplitPrelu(module.weight))
    return stage


def _widen_first_layer(stage: Any) -> None:
    """Pad the first convolution with zero channels, up to a multiple of `_CHANNEL_BLOCK`."""
    extra = -stage.conv1.out_channels % _CHANNEL_BLOCK
    for values, channel_axis in (
        (stage.conv1.weight, 0),
        (stage.conv1.bias, 0),
        (stage.prelu1.weight, 0),
        (stage.conv2.weight, 1),
    ):
        widened = pad(values.data.movedim(channel_axis, -1), (0, extra))
        values.data = widened.movedim(-1, channel_axis).contiguous()
