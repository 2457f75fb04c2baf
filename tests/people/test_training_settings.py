import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from pml_face import Recognizer
from pml_face.errors import UsageError
from pml_face.evaluation import evaluate
from pml_face.identity.threshold import Level
from pml_face.learn import METHODS, NearestSubspace, PaperPML
from pml_face.learn.base import SETTING_NAMES
from pml_face.settings import Training
from tests.support.features import flat, synthetic, write_npy


@pytest.mark.parametrize("method", METHODS)
def test_every_parameter_is_a_setting_that_a_model_can_save(method):
    names = {SETTING_NAMES.get(name, name) for name in METHODS[method]().get_params()}
    assert names <= Training.model_fields.keys()


def test_a_tuned_estimator_is_saved_and_refitted_as_it_was(tmp_path):
    people, probes = synthetic(), flat(synthetic(seed=1))[0]
    search = GridSearchCV(PaperPML(dim=20, steps=2), {"rank": np.array([2, 3])}, cv=2)
    tuned = search.fit(*flat(people)).best_estimator_
    Recognizer.train(people, method=tuned).save(tmp_path / "m.pml")
    (loaded := Recognizer.load(tmp_path / "m.pml")).refit()
    assert loaded.info().method == "pml-paper"
    found = loaded.identifier.index.distances(probes)
    np.testing.assert_allclose(found, tuned.distances(probes), atol=1e-5)
    loaded.refit(method=NearestSubspace())
    assert loaded.info().chosen == {"rank": 6}


def test_the_descents_flags_reach_the_fit(cli, tmp_path):
    people, model = write_npy(synthetic(), tmp_path / "set"), tmp_path / "m.pml"

    def steps():
        return [len(path) - 1 for path in Recognizer.load(model).model.fit.costs]

    cli("train", people, "--out", model, "--method", "pml", "--rounds", 2, "--cg-steps", 1)
    assert steps() == [1, 1]
    assert cli("refit", model, "--cost", "none").status == 0
    assert steps() == []
    assert cli("refit", model, "--alpha", 1).fails(2, "alpha has no effect on pml with cost=none")
    assert cli("refit", model, "--method", "mean").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 5}, "cg_steps"),
        ({"splits": 5}, "a setting for evaluate"),
        ({"method": "mean", "rank": 3}, "rank has no effect on mean"),
        ({"method": "pml-paper", "cost": "distance"}, "cost has no effect on pml-paper"),
        ({"method": SVC()}, "not SVC"),
    ],
)
def test_a_setting_without_an_effect_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        Recognizer.train(synthetic(), **options)


def test_a_rank_that_the_clips_do_not_have_draws_a_warning(caplog):
    Recognizer.train(synthetic(), method="pm", rank=15)
    assert "rank 15 ran as 6" in caplog.text


def test_a_small_gallerys_threshold_does_not_accept_its_own_impostors():
    genuine, nearest_others = np.full(50, 0.2), np.linspace(0.3, 1.3, 101)
    assert Level.between(1, genuine, nearest_others, 10, 0.01).threshold == pytest.approx(0.31)
    assert Level.between(1, genuine, nearest_others + 1, 10, 0.01).threshold == pytest.approx(1)


def test_a_dozen_people_show_that_a_midway_threshold_is_too_loose():
    people = synthetic(people=48, dim=16, nuisance=0.3)
    result = evaluate(people, methods="gda", strangers=0.75, splits=3).methods["gda"]
    assert result.at_threshold.strangers_named < 0.05
    assert result.at_threshold.known_named > 5 * result.at_threshold.strangers_named
