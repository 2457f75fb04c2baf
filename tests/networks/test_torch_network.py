"""Fixed shapes and joined batches, on CPU tensors."""

import numpy as np
import torch
from numpy.testing import assert_allclose

from tests.support.networks import in_torch

IMAGES = np.random.default_rng(0).integers(0, 256, (70, 112, 112, 3), "u1")


class Means(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sizes = []

    def forward(self, images):
        self.sizes.append(len(images))
        return images.mean(dim=(2, 3))


def test_common_batches_are_padded_to_a_few_sizes_with_the_same_results():
    network = in_torch(module := Means())
    for _ in range(4):
        module.sizes.clear()
        for count in (1, 2, 7, 9, 13, 20, 33, 70):
            assert_allclose(network(IMAGES[:count])[0], IMAGES[:count].mean((1, 2)), rtol=1e-5)
    assert set(module.sizes) == {8, 16, 32, 64, 128}


def test_joined_requests_each_get_their_own_rows():
    requests = [IMAGES[:3], IMAGES[3:4], IMAGES[4:9]]
    answers = in_torch(module := Means()).joined(requests)
    assert module.sizes == [9]
    for images, (means,) in zip(requests, answers, strict=True):
        assert_allclose(means, images.mean((1, 2)), rtol=1e-5)
