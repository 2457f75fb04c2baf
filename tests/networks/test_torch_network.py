"""Fixed shapes, joined batches and float16, on CPU tensors."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from tests.support.networks import in_torch

IMAGES = np.random.default_rng(0).integers(0, 256, (70, 4, 4, 3), "u1")


class Means(torch.nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        self.gain, self.sizes = gain, []

    def forward(self, images):
        self.sizes.append(len(images))
        return (images * self.gain).mean(dim=(2, 3))


def test_common_batches_are_padded_to_a_few_sizes_with_the_same_results():
    network = in_torch(module := Means())
    for _ in range(4):
        module.sizes.clear()
        for count in range(1, 71):
            assert_allclose(network(IMAGES[:count])[0], IMAGES[:count].mean((1, 2)), rtol=1e-5)
    assert set(module.sizes) == {1, 4, 16, 64}


def test_joined_requests_each_get_their_own_rows():
    requests = [IMAGES[:3], IMAGES[3:4], IMAGES[4:9]]
    answers = in_torch(module := Means()).joined(requests)
    assert module.sizes == [9]
    for images, (means,) in zip(requests, answers, strict=True):
        assert_allclose(means, images.mean((1, 2)), rtol=1e-5)


@pytest.mark.parametrize(("gain", "dtype"), [(1, torch.float16), (1000, torch.float32)])
def test_float16_is_used_only_where_it_keeps_the_embeddings(gain, dtype):
    network = in_torch(Means(gain), may_be_half=True)
    assert_allclose(network(IMAGES)[0], gain * IMAGES.mean((1, 2)), rtol=2e-3)
    assert network.dtype == dtype
