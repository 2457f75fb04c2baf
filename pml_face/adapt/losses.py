"""DINOv2's three losses, and the teacher's targets."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pml_face.geometry import sinkhorn_knopp_log

STUDENT_TEMPERATURE = 0.1
_BALANCING_ROUNDS = 3


@torch.no_grad()
def teacher_targets(logits: Tensor, temperature: float, centring: bool = True) -> Tensor:
    """Return the teacher's distribution over the prototypes for each row of logits.

    Sinkhorn-Knopp centring makes the batch use all prototypes about equally.

    Without `centring` it is a plain softmax, and nothing keeps the rows from all being alike.
    """
    if not centring:
        return (logits / temperature).softmax(dim=1)
    samples, prototypes = logits.shape
    # Transposed, so that the last scaling is the one that makes each sample sum to 1.
    scaled = sinkhorn_knopp_log(
        (logits.T / temperature).cpu().numpy(),
        np.full(prototypes, samples / prototypes),
        np.ones(samples),
        rounds=_BALANCING_ROUNDS,
        tolerance=0,
    )
    return torch.from_numpy(scaled.matrix.T).to(logits)


def image_loss(student_logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean cross-entropy between each teacher view and each other student view.

    Parameters
    ----------
    student_logits : tensor of shape (views, tracks, prototypes)
        The two global views come first.
    targets : tensor of shape (2, tracks, prototypes)
    """
    log_chances = (student_logits / STUDENT_TEMPERATURE).log_softmax(dim=-1)
    pairs = -torch.einsum("tbk,sbk->ts", targets, log_chances) / targets.shape[1]
    return pairs[~torch.eye(*pairs.shape, dtype=torch.bool, device=pairs.device)].mean()


def patch_loss(student_logits: Tensor, targets: Tensor, masks: Tensor) -> Tensor:
    """Return the cross-entropy averaged over each image's masked patches, then over images.

    `student_logits` and `targets` have one row for each true value of `masks`, in its order.
    """
    entropies = -(targets * (student_logits / STUDENT_TEMPERATURE).log_softmax(dim=-1)).sum(dim=-1)
    masked_with_it = masks.sum(dim=1, keepdim=True).expand_as(masks)[masks]
    return (entropies / masked_with_it).sum() / len(masks)


def koleo_loss(tokens: Tensor) -> Tensor:
    """Return minus the mean log distance from each normalised token to its nearest neighbour."""
    points = functional.normalize(tokens, dim=1)
    with torch.no_grad():
        nearest = (points @ points.T).fill_diagonal_(-2).argmax(dim=1)
    return -(functional.pairwise_distance(points, points[nearest], eps=1e-8) + 1e-8).log().mean()


def prototypes_in_use(logits: Tensor) -> float:
    """Return how many prototypes are some row's argmax, as a share of the most possible."""
    return logits.argmax(dim=1).unique().numel() / min(logits.shape)
