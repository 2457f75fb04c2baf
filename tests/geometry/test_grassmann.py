import numpy as np
import pytest
from numpy.testing import assert_allclose

from pml_face import geometry
from tests.support.features import random_bases


@pytest.fixture(params=range(5))
def random(request):
    return np.random.default_rng(request.param)


def test_distance_ignores_choice_of_basis(random):
    a, b = random_bases(random, 4, 12, 3), random_bases(random, 5, 12, 3)
    turned = a @ random_bases(random, 4, 3, 3)
    assert_allclose(geometry.projection_distance(turned, b), geometry.projection_distance(a, b))


def test_distance_is_symmetric_and_obeys_the_triangle_inequality(random):
    bases = random_bases(random, 15, 5, 2)
    d = geometry.projection_distance(bases, bases)
    assert_allclose(d, d.T, atol=1e-7)
    assert (d[:, None, :] <= d[:, :, None] + d[None] + 1e-7).all()


def test_distance_equals_its_definitions(random):
    a, b = random_bases(random, 2, 9, 3)
    found = geometry.projection_distance(a[None], b[None]).item()
    assert found == pytest.approx(np.linalg.norm(a @ a.T - b @ b.T) / np.sqrt(2))
    assert found == pytest.approx(np.linalg.norm(np.sin(geometry.principal_angles(a, b))))


def test_orthogonal_subspaces_are_at_the_maximum_distance(random):
    axes = random_bases(random, 1, 8, 8)
    farthest = geometry.projection_distance(axes[..., :4], axes[..., 4:]).item()
    assert farthest == pytest.approx(2)
    assert geometry.projection_distance(axes[..., :4], random_bases(random, 50, 8, 4)).max() < 2


@pytest.mark.parametrize("shape", [(6, 20), (30, 8)])
def test_subspace_is_spanned_by_the_leading_singular_vectors(random, shape):
    clip = random.normal(size=shape)
    basis, wanted = geometry.subspaces([clip], 3)[0], np.linalg.svd(clip.T)[0][:, :3]
    assert_allclose(basis @ basis.T, wanted @ wanted.T, atol=1e-9)


def test_short_and_static_clips_keep_only_the_directions_they_have(random):
    frames = random.normal(size=(8, 20)).astype("f4")
    clips = [frames, frames[:2], frames[[0] * 8], frames[[0, 1] * 20]]
    assert geometry.ranks(geometry.subspaces(clips, 5)).tolist() == [5, 2, 1, 2]


def test_qr_normalisation_makes_the_image_orthonormal_and_invents_nothing(random):
    bases, w = random_bases(random, 4, 15, 3), random.normal(size=(15, 7))
    bases[1, :, 1:] = 0
    normalised = geometry.qr_normalise(bases, w)
    for before, after, rank in zip(bases, normalised, [3, 1, 3, 3], strict=True):
        assert_allclose(after.T @ w @ w.T @ after, np.diag(np.arange(3) < rank), atol=1e-9)
        assert_allclose(before @ before.T @ after, after, atol=1e-9)


def test_kernel_is_the_same_in_blocks(random):
    """Both stacks are longer than a block, which holds 512 by 651 such subspaces."""
    a, b = random_bases(random, 700, 6, 2), random_bases(random, 1400, 6, 3)
    literal = (np.einsum("idr,jds->ijrs", a, b) ** 2).sum(axis=(2, 3))
    assert_allclose(geometry.projection_kernel(a, b), literal)


@pytest.mark.parametrize("dim", [5, 30])
def test_fast_scatter_equals_the_literal_sum_over_pairs(random, dim):
    bases, labels = random.normal(size=(11, dim, 2)), random.integers(0, 4, 11)
    projectors, pairs = bases @ bases.swapaxes(1, 2), {True: [], False: []}
    for i, j in zip(*np.triu_indices(11, 1), strict=True):
        difference = projectors[i] - projectors[j]
        pairs[labels[i] == labels[j]].append(difference @ difference.T)
    within, between = geometry.scatter_matrices(bases, labels)
    assert_allclose(within, np.mean(pairs[True], axis=0), atol=1e-9)
    assert_allclose(between, np.mean(pairs[False], axis=0), atol=1e-9)
