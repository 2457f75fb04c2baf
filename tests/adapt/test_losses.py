import math

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from pml_face.adapt import losses
from pml_face.adapt.views import draw_masks


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_targets_are_three_rounds_of_scaling_with_the_right_marginals():
    logits = 0.05 * torch.randn(64, 8) + torch.linspace(0, 0.5, 8)
    direct = (logits.double() / 0.07).exp()
    for _ in range(3):
        direct /= direct.sum(dim=0, keepdim=True)
        direct /= direct.sum(dim=1, keepdim=True)
    targets = losses.teacher_targets(logits, 0.07)
    assert_close(targets, direct.float())
    assert_close(targets.sum(dim=1), torch.ones(64))
    assert_close(targets.sum(dim=0), torch.full((8,), 8.0), rtol=0.02, atol=0)
    assert losses.teacher_targets(logits, 0.07, centring=False).sum(dim=0).max() > 24


def test_image_loss_pairs_each_teacher_view_with_every_other_view():
    student, targets = torch.randn(4, 3, 5), torch.rand(2, 3, 5).softmax(dim=-1)
    pairs = [
        cross_entropy(student[s] / 0.1, targets[t]) for t in (0, 1) for s in range(4) if s != t
    ]
    assert_close(losses.image_loss(student, targets), torch.stack(pairs).mean())


def test_patch_loss_counts_only_masked_patches():
    student, targets = torch.randn(3, 4, 5), torch.rand(3, 4, 5).softmax(dim=-1)
    masks = torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]]).bool()
    each = [cross_entropy(student[i, masks[i]] / 0.1, targets[i, masks[i]]) for i in (0, 2)]
    assert_close(losses.patch_loss(student[masks], targets[masks], masks), sum(each) / 3)


def test_koleo_is_minus_the_mean_log_distance_to_the_nearest():
    tokens = torch.tensor([[2.0, 0], [0, 3], [0.6, 0.8]])
    wanted = -(math.log(0.8**0.5) + 2 * math.log(0.4**0.5)) / 3
    assert losses.koleo_loss(tokens).item() == pytest.approx(wanted, abs=1e-5)


def test_half_the_images_have_a_tenth_to_a_half_masked():
    shares = draw_masks(200, 8).float().mean(dim=1)
    assert (shares > 0).sum() == 100
    assert 0.1 <= shares[shares > 0].min() < shares.max() <= 0.5
