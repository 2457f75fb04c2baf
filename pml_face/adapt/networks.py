"""The DINOv2 backbone with its two projection heads, used for both student and teacher."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_BOTTLENECK = 64


class Head(nn.Module):
    """A projection head: a three-layer MLP, L2 normalisation, and cosines with prototypes.

    The prototypes are weight-normalised.
    """

    def __init__(self, width: int, prototypes: int) -> None:
        super().__init__()
        hidden = 2 * width
        layers = [nn.Linear(*sizes) for sizes in pairwise([width, hidden, hidden, _BOTTLENECK])]
        for layer in layers:
            nn.init.orthogonal_(layer.weight)  # so the new head starts by keeping distances
            nn.init.zeros_(layer.bias)
        self.mlp = nn.Sequential(layers[0], nn.GELU(), layers[1], nn.GELU(), layers[2])
        self.prototypes = nn.Parameter(functional.normalize(torch.randn(prototypes, _BOTTLENECK)))

    def forward(self, tokens: Tensor) -> Tensor:
        """Return logits of shape (n, prototypes) for tokens of shape (n, width)."""
        # Faces' tokens are nearly parallel. Unless what the batch shares is taken out on both sides
        # of the MLP, it swamps their differences and every face gets the same logits.
        points = self.mlp(_standardised(tokens))
        points = functional.normalize(_standardised(points), dim=-1)
        return points @ functional.normalize(self.prototypes, dim=-1).T


def _standardised(rows: Tensor) -> Tensor:
    return (rows - rows.mean(dim=0)) / (rows.var(dim=0, correction=0).mean() + 1e-6).sqrt()


class Network(nn.Module):
    """A DINOv2 backbone with an image head and a patch head.

    Only the heads, the last `blocks` blocks and the final norm are trainable.
    """

    def __init__(self, backbone: Any, blocks: int, prototypes: int) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(False)
        self.top = nn.ModuleList([*backbone.encoder.layer[-blocks:], backbone.layernorm])
        self.top.requires_grad_(True)
        self.image_head = Head(backbone.config.hidden_size, prototypes)
        self.patch_head = Head(backbone.config.hidden_size, prototypes)

    def forward(self, images: Tensor, masks: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return class tokens of shape (n, width) and patch tokens of (n, patches, width)."""
        tokens = self.backbone(images, bool_masked_pos=masks).last_hidden_state
        registers = getattr(self.backbone.config, "num_register_tokens", 0)
        return tokens[:, 0], tokens[:, 1 + registers :]

    def head_parameters(self) -> list[nn.Parameter]:
        return [*self.image_head.parameters(), *self.patch_head.parameters()]

    def learning_parameters(self) -> list[nn.Parameter]:
        """Return the trainable parameters: the heads, the last blocks and the final norm."""
        return [*self.head_parameters(), *self.top.parameters()]
