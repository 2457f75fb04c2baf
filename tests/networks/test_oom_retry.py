"""A GPU that runs out of memory."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from pml_face.errors import ResourceError
from tests.support.networks import in_torch

BATCH = (np.arange(37 * 12) % 251).astype("u1").reshape(37, 2, 2, 3)


class Cramped(torch.nn.Module):
    def __init__(self, most, error):
        super().__init__()
        self.most, self.error, self.failures = most, error, 0

    def forward(self, images):
        if len(images) > self.most:
            self.failures += 1
            raise self.error
        return images.sum(dim=(1, 2, 3)), 2 * images


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_batch_is_halved_until_it_fits_and_the_next_starts_that_small(error):
    network = in_torch(module := Cramped(5, error))
    for _ in range(2):
        sums, doubles = network(BATCH)
        assert_array_equal(sums, BATCH.sum(axis=(1, 2, 3)))
        assert_array_equal(doubles, 2.0 * BATCH.transpose(0, 3, 1, 2))
        assert module.failures == 3


def test_no_room_for_one_picture_names_the_way_on():
    with pytest.raises(ResourceError, match="--device cpu"):
        in_torch(Cramped(0, torch.OutOfMemoryError("CUDA out of memory.")))(BATCH)


def test_another_error_is_not_tried_again():
    with pytest.raises(RuntimeError, match="illegal"):
        in_torch(module := Cramped(5, RuntimeError("an illegal access")))(BATCH)
    assert module.failures == 1
