"""Multi-crop augmentation and patch masks for DINOv2's training.

Both use torch's random generator, which the caller seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.transforms import v2

from pml_face.arrays import Image
from pml_face.faces.embedders.dinov2 import MEAN, SIDE, STD

_MASKED_SHARE = (0.1, 0.5)


@dataclass(frozen=True)
class Views:
    """One training batch of global crops, local crops and patch masks.

    Each tensor holds all the tracks for one view, then all for the next.

    `wide` is (2·tracks, 3, SIDE, SIDE) and `local` is (local_crops·tracks, 3, SIDE/2, SIDE/2).
    `masks`, of shape (2·tracks, patches), marks what the student does not see of `wide`.
    """

    wide: Tensor
    local: Tensor
    masks: Tensor

    def to(self, device: str) -> "Views":
        return Views(self.wide.to(device), self.local.to(device), self.masks.to(device))


def _augmentation(side: int, area: tuple[float, float]) -> v2.Compose:
    return v2.Compose(
        [
            v2.RandomResizedCrop(side, scale=area, ratio=(0.9, 1.1)),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.02)], p=0.8),
            v2.RandomGrayscale(0.1),
            v2.RandomApply([v2.GaussianBlur(5, (0.1, 1.5))], p=0.3),
            v2.ToDtype(torch.float32),
            v2.Normalize(MEAN.ravel().tolist(), STD.ravel().tolist()),
        ]
    )


# Milder than DINOv2's own crops: the faces are aligned, and a tiny crop identifies nobody.
_WIDE, _LOCAL = _augmentation(SIDE, (0.7, 1.0)), _augmentation(SIDE // 2, (0.25, 0.6))


def draw_views(tracks: Sequence[Image], batch_size: int, local_crops: int, patch: int) -> Views:
    """Return a batch of augmented crops from distinct random tracks.

    A track's views come from different frames, as long as it has enough.
    """
    chosen = [tracks[i] for i in torch.randperm(len(tracks))[:batch_size].tolist()]
    shuffled = [torch.from_numpy(t)[torch.randperm(len(t))].permute(0, 3, 1, 2) for t in chosen]
    wide = [_WIDE(frames[view]) for view in range(2) for frames in shuffled]
    local = [
        _LOCAL(frames[(2 + view) % len(frames)])
        for view in range(local_crops)
        for frames in shuffled
    ]
    return Views(
        torch.stack(wide),
        torch.stack(local) if local else torch.empty(0, 3, SIDE // 2, SIDE // 2),
        draw_masks(len(wide), SIDE // patch),
    )


def draw_masks(images: int, grid: int) -> Tensor:
    """Return random patch masks of shape (images, grid²).

    Half of the images have 10 to 50% of their patches masked, in clumps.
    """
    coarse = torch.rand(images, 1, (grid + 1) // 2, (grid + 1) // 2)
    field = torch.nn.functional.interpolate(coarse, (grid, grid), mode="bilinear").flatten(1)
    counts = (torch.empty(images).uniform_(*_MASKED_SHARE) * grid**2).ceil()
    counts[torch.randperm(images)[images // 2 :]] = 0
    return field.argsort(dim=1).argsort(dim=1) < counts[:, None]
