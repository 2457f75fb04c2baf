"""LR-ASD (Liao and others, 2025), a network for active speaker detection.

The attributes have the names of the published checkpoint's keys.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pml_face.arrays import Floats, Image
from pml_face.networks.checkpoint import load_weights
from pml_face.networks.published import LR_ASD

#: Face crops per second, their side in pixels, and the MFCC rows per crop.
FPS, SIDE, ROWS_PER_FACE = 25, 112, 4
_MEAN, _DEVIATION, _EPSILON = 0.4161, 0.1688, 0.001
# Each block's input, middle and output channels.
_WIDTHS = ((1, 16, 32), (32, 32, 64), (64, 64, 128))


class _Block(nn.Module):
    """A block of two convolutions over a face (`s`) or over MFCCs (`m`), and two over time."""

    def __init__(self, within: str, widths: tuple[int, int, int]) -> None:
        super().__init__()
        first, middle, last = widths
        layers = [(within, 1, first, middle), (within, 2, middle, last)]
        for kind, number, before, after in [*layers, ("t", 1, last, last), ("t", 2, last, last)]:
            size = 5 if number == 1 else 3
            shapes = {"ss": (1, size, size), "st": (size, 1, 1), "mm": (size, 1), "mt": (1, size)}
            convolution: Any = nn.Conv3d if within == "s" else nn.Conv2d
            layer = convolution(before, after, shapes[within + kind], bias=False)
            self.add_module(f"{kind}_{number}", layer)
            self.add_module(f"{kind}_norm_{number}", nn.BatchNorm2d(after, eps=_EPSILON))
        self._within = within

    def forward(self, sequence: Tensor) -> Tensor:
        """Apply the block to (time, channels, height, width), where MFCCs are one column wide.

        With the channels last in memory, time can become an image axis without a copy. These 2D
        convolutions run several times as fast as the published 3D ones.
        """
        is_input_layer = self._within == "s" and sequence.shape[1] == 1
        sequence = self._layer(self._within, 1, sequence, stride=2 if is_input_layer else 1)
        sequence = self._layer(self._within, 2, sequence)
        count, channels, height, width = sequence.shape
        strip = sequence.permute(0, 2, 3, 1).reshape(1, count, -1, channels).permute(0, 3, 1, 2)
        strip = self._layer("t", 2, self._layer("t", 1, strip))
        return strip.permute(0, 2, 3, 1).reshape(count, height, width, -1).permute(0, 3, 1, 2)

    def _layer(self, kind: str, number: int, given: Tensor, stride: int = 1) -> Tensor:
        norm: Any = self.get_submodule(f"{kind}_norm_{number}")
        weight = self.get_parameter(f"{kind}_{number}.weight")
        kernel = weight[:, :, 0] if kind == "s" else weight.flatten(2)[..., None]
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        kernel = (kernel * gain[:, None, None, None]).to(memory_format=torch.channels_last)
        shift, margins = norm.bias - gain * norm.running_mean, [n // 2 for n in kernel.shape[2:]]
        return functional.conv2d(given, kernel, shift, stride, margins).relu_()


class _Encoder(nn.Module):
    def __init__(self, within: str, halve: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.block1, self.block2, self.block3 = (_Block(within, each) for each in _WIDTHS)
        self._halve = halve

    def forward(self, sequence: Tensor) -> Tensor:
        return self.block3(self._halve(self.block2(self._halve(self.block1(sequence)))))


class _Fusion(nn.Module):
    """Concatenates two sequences of shape (time, channels), and applies a learned sigmoid gate."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = nn.Conv1d(channels, channels, 1, bias=False)
        self.bn = nn.BatchNorm1d(channels, eps=_EPSILON)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        joined = torch.cat([first, second], dim=1)
        return joined * self.bn(self.attention(joined.T).T).sigmoid()


class _Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru_forward, self.gru_backward = nn.GRU(256, 64), nn.GRU(256, 64)
        self.attention = _Fusion(128)

    def forward(self, fused: Tensor) -> Tensor:
        backward = self.gru_backward(fused.flip(0))[0].flip(0)
        return self.attention(self.gru_forward(fused)[0], backward)


class LrAsd(nn.Module):
    """The LR-ASD network, which scores from face crops and audio whether a face is speaking."""

    def __init__(self) -> None:
        super().__init__()
        parts = {
            "visualEncoder": _Encoder("s", lambda faces: functional.max_pool2d(faces, 3, 2, 1)),
            "audioEncoder": _Encoder("m", _halved_in_time),
            "fusion": _Fusion(256),
            "detector": _Detector(),
        }
        self.model, self.lossAV = nn.ModuleDict(parts), nn.ModuleDict({"FC": nn.Linear(128, 2)})

    @classmethod
    def published(cls, device: str) -> "LrAsd":
        """Load the network with its published weights onto a device."""
        return load_weights(cls(), LR_ASD.locate(), "LR-ASD").to(device)

    @torch.inference_mode()
    def scores(self, faces: Image, cepstra: Floats) -> Floats:
        """Return a score for each greyscale face crop of a sequence. Above 0 means speaking."""
        device, parts = next(self.parameters()).device, self.model
        pictures = (torch.tensor(faces, device=device)[:, None] / 255 - _MEAN) / _DEVIATION
        visual = parts["visualEncoder"](pictures).amax(dim=(2, 3))
        audio = parts["audioEncoder"](torch.tensor(cepstra, device=device)[:, None, :, None])
        fused = parts["fusion"](audio.mean(dim=(2, 3)), visual)
        return self.lossAV["FC"](parts["detector"](fused))[:, 1].cpu().numpy()


def _halved_in_time(sequence: Tensor) -> Tensor:
    return functional.max_pool2d(sequence.transpose(0, 2), (3, 1), (2, 1), (1, 0)).transpose(0, 2)
