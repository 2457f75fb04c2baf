import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from pml_face.errors import DataError, UsageError
from pml_face.learn import METHODS, PML, AutoPML, NearestEMD, NearestMean, ProjectionKernel
from pml_face.metric.cross_validation import clip_folds
from pml_face.metric.training_data import Labelled
from tests.support.features import flat, synthetic

every_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("method", ["pml", "auto", "lda-mean"])
def test_scikit_learns_own_checks(method):
    rounding = {"check_methods_subset_invariance": "asks for 1e-7, and distances are float32"}
    check_estimator(METHODS[method](), expected_failed_checks=rounding, on_skip=None)


def test_the_kernel_passes_them_too():
    check_estimator(ProjectionKernel(), on_skip=None)


@every_method
def test_names_unseen_clips(method):
    people = synthetic(dim=200, nuisance=0.3)
    assert METHODS[method]().fit(*flat(people, slice(3))).score(*flat(people, slice(3, 4))) == 1


@every_method
@pytest.mark.parametrize("frames", [slice(None), slice(1), [0] * 6], ids=["whole", "one", "static"])
def test_two_people_with_one_clip_each(method, frames):
    people = synthetic(people=2, dim=200, nuisance=0.1)
    people = {name: [clip + 3 for clip in clips] for name, clips in people.items()}  # as pixels are
    clips, names = flat(people, slice(1))
    model = METHODS[method]().fit([clip[frames] for clip in clips], names)
    assert model.score(*flat(people, slice(1, 4))) == 1


@pytest.mark.parametrize("method", ["auto", "pml", "pm"])
def test_a_short_gallery_clip_neither_attracts_nor_repels(method):
    people = synthetic(clips=8, dim=200, nuisance=0.1)
    clips, names = flat(people, slice(1))
    model = METHODS[method]().fit([clips[0][:1], *clips[1:]], names)
    probes, truth = flat(people, slice(1, 8))
    assert model.score(probes, truth) == 1
    assert model.score([probe[:1] for probe in probes], truth) == 1


def test_learning_beats_averaging_where_clips_vary_alike():
    people = synthetic(people=20, clips=6, nuisance=2)
    gallery, probes = flat(people, slice(3)), flat(people, slice(3, 6))
    assert AutoPML().fit(*gallery).score(*probes) > NearestMean().fit(*gallery).score(*probes) + 0.3


def test_autos_descent_improves_on_its_whitening_start():
    people = synthetic(people=60, clips=5, dim=120, nuisance=3)
    gallery, probes = flat(people, slice(2)), flat(people, slice(2, 5))
    descended = AutoPML(shrinkage=0.7, mean_weight=0.8)
    start = clone(descended).set_params(rounds=0)
    assert descended.fit(*gallery).score(*probes) > start.fit(*gallery).score(*probes) + 0.3


def test_auto_trusts_the_centre_less_where_averaging_names_every_held_out_clip():
    easy, hard = (flat(synthetic(people=12, nuisance=each)) for each in (0.1, 2))
    assert AutoPML().fit(*easy).chosen_["centre_weight"] == 0.5
    assert AutoPML().fit(*hard).chosen_["centre_weight"] == 1


def test_pml_stays_near_averaging_where_that_makes_no_error_unless_a_rank_is_given():
    easy = flat(synthetic(nuisance=0.1))
    assert [PML(rank).fit(*easy).chosen_["rank"] for rank in (None, 4)] == [1, 4]
    assert not PML().fit(*easy).chosen_["pooled"]


def test_transport_ignores_frames_of_a_bystander():
    people = synthetic(people=7, frames=10, nuisance=0.1)
    bystander = people.pop("p06")[0]
    model, probe = NearestEMD().fit(*flat(people, slice(3))), people["p00"][3]
    polluted = np.vstack([probe[:7], bystander[:3]])
    averaged = NearestMean().fit(*flat(people, slice(3)))
    clean_gap, gap = (
        np.diff(m.distances([probe, polluted])[:, 0]).item() for m in (model, averaged)
    )
    assert clean_gap < gap / 2


def test_transport_keeps_the_rough_order_beyond_its_shortlist():
    clips, names = flat(synthetic(people=10))
    rough = AutoPML().fit(clips, names).distances(clips).argsort()
    reranked = NearestEMD(shortlist=3).fit(clips, names).distances(clips).argsort()
    assert (reranked[:, 3:] == rough[:, 3:]).all()


def test_a_probes_distances_do_not_depend_on_other_probes():
    people = synthetic()
    probes = [clip[: 1 + i] for i, clip in enumerate(flat(people, slice(3, 4))[0])]
    for method in METHODS.values():
        model = method().fit(*flat(people, slice(3)))
        np.testing.assert_allclose(
            model.distances(probes)[1:2], model.distances(probes[1:2]), atol=1e-4
        )


def test_works_in_pipelines_and_searches():
    clips, people = flat(synthetic(nuisance=0.3))
    assert (
        cross_val_score(make_pipeline(PML(dim=20), NearestMean()), clips, people, cv=2).min() == 1
    )
    search = GridSearchCV(PML(dim=20), {"rank": [2, 4]}, cv=2).fit(clips, people)
    assert search.best_estimator_.components_.shape == (40, 20)


def test_pml_feeds_a_kernel_classifier():
    clips, people = flat(synthetic(nuisance=0.6))
    kernel = ProjectionKernel(rank=3), SVC(kernel="precomputed")
    learned, plain = (
        cross_val_score(make_pipeline(*first, *kernel), clips, people, cv=4).mean()
        for first in ([PML(dim=20, rank=3)], [])
    )
    assert learned >= max(0.95, plain + 0.05), (learned, plain)
    np.testing.assert_allclose(ProjectionKernel().fit_transform(clips).diagonal(), 1, atol=1e-5)


def test_validation_keeps_a_session_on_one_side():
    data = Labelled.of([np.ones((1, 2))] * 8, [0, 0, 0, 0, 1, 1, 1, 1], list("aabbcccc"))
    assert sorted(held.tolist() for _, held in clip_folds(data, 0)) == [[0, 1], [2, 3]]


def test_bad_input_is_named():
    clips, people = flat(synthetic())
    with pytest.raises(DataError, match="clip 1 has shape"):
        PML().fit([clips[0], clips[1][:, :5]], ["a", "b"])
    with pytest.raises(DataError, match="two people"):
        PML().fit(clips[:2], people[:2])
    with pytest.raises(UsageError, match="rank"):
        PML(rank=0).fit(clips, people)


@pytest.mark.parametrize("method", ["auto", "pml"])
def test_one_photo_each_leaves_nothing_to_descend_on(method):
    clips, names = flat(synthetic(people=30, frames=1), slice(1))
    assert METHODS[method]().fit(clips, names).costs_ == ()


def test_a_large_common_offset_does_not_hide_a_few_people():
    people = {n: [c + 50 for c in clips] for n, clips in synthetic(4, 8, nuisance=0.3).items()}
    assert AutoPML().fit(*flat(people, slice(3))).score(*flat(people, slice(3, 8))) == 1
