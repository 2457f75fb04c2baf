"""A GPU that runs out of memory."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from pml_face.errors import ResourceError
from pml_face.networks.runtime import torch_network

BATCH = np.arange(37 * 12, dtype="f4").reshape(37, 3, 2, 2)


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
    network = torch_network(module := Cramped(5, error), "cpu")
    for _ in range(2):
        sums, doubles = network(BATCH)
        assert_array_equal(sums, BATCH.sum(axis=(1, 2, 3)))
        assert_array_equal(doubles, 2 * BATCH)
        assert module.failures == 3


def test_no_room_for_one_picture_names_the_way_on():
    with pytest.raises(ResourceError, match="--device cpu"):
        torch_network(Cramped(0, torch.OutOfMemoryError("CUDA out of memory.")), "cpu")(BATCH)


def test_another_error_is_not_tried_again():
    with pytest.raises(RuntimeError, match="illegal"):
        torch_network(module := Cramped(5, RuntimeError("an illegal access")), "cpu")(BATCH)
    assert module.failures == 1
