"""Learning from photos what poor video does to a face."""

import cv2
import numpy as np
import pytest

from pml_face import Recognizer
from pml_face.cli.demo_videos import photos
from pml_face.errors import DataError
from pml_face.learn.base import Labelled
from pml_face.metric.cross_validation import clip_folds
from tests.support.features import synthetic
from tests.support.models import unmarked
from tests.support.videos import ANN, BOB, CAST, STRANGER, frames_of, write_pictures

CROPS = {"embedder": "hog", "cropped": True}


def gallery(people=CAST, count=1):
    return {person: [np.array(photos(person)[:count])] for person in people}


def worn(photo):
    """A small face in a noisy picture."""
    small = cv2.resize(photo, (15, 18), interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(0).normal(0, 6, (18, 15, 1))
    return (small + noise).clip(0, 255).astype(np.uint8)


def test_views_bring_poor_faces_nearer_to_their_sharp_photo():
    probes = [worn(photos(person)[0]) for person in CAST]
    ratios = {}
    for views in (0, 8):
        recognizer = Recognizer.train(gallery(), views=views, **CROPS)
        answers = recognizer.classify_many(probes, top=len(CAST))
        distances = np.array(
            [[c.distance for c in sorted(a.candidates, key=lambda c: c.person)] for a in answers]
        )
        ratios[views] = distances.diagonal().mean() / distances.mean()
    assert ratios[8] < ratios[0] - 0.05


@pytest.mark.parametrize(
    ("options", "views"), [({}, 16), ({"views": 3}, 6), ({"views": 0}, 0), ({"method": "mean"}, 0)]
)
def test_only_auto_makes_views_and_as_many_as_asked(options, views):
    assert Recognizer.train(gallery([ANN, BOB]), **options, **CROPS).info().views == views


def test_a_saved_model_refits_and_enrols_with_its_views(tmp_path):
    Recognizer.train(gallery(CAST[:-1]), **CROPS).save(tmp_path / "grown")
    with Recognizer.editing(tmp_path / "grown", cropped=True) as recognizer:
        recognizer.enroll_all(gallery(CAST[-1:]))
    with Recognizer.editing(tmp_path / "grown") as recognizer:
        recognizer.refit()
    Recognizer.train(gallery(), **CROPS).save(tmp_path / "whole")
    assert unmarked(tmp_path / "grown") == (tmp_path / "whole").read_bytes()


def test_refitting_says_that_it_cannot_make_views(caplog):
    recognizer = Recognizer.train(gallery([ANN, BOB]), method="mean", **CROPS)
    recognizer.refit(method="auto")
    assert "train again" in caplog.text
    assert recognizer.classify(photos(ANN)[0]).person == ANN


def test_views_stay_on_their_clips_side_of_a_split():
    clips = [np.full((1, 2), number) for number in range(6)]
    data = Labelled.of(clips, [0, 0, 0, 1, 1, 1], views=[clip + 0.5 for clip in clips])
    for training, _ in clip_folds(data, 0):
        learned_from = np.vstack(data.subset(training).with_views_as_clips().clips)
        assert set(learned_from.astype(int).ravel()) == set(training)


def test_loose_photos_are_separate_occasions_for_the_threshold(tmp_path):
    for person in CAST[:4]:
        write_pictures(tmp_path / person, photos(person)[:6])
    recognizer = Recognizer.train(tmp_path, **CROPS)
    assert recognizer.info().clips == 4
    assert "from right answers" in recognizer.info().threshold_basis


@pytest.mark.parametrize("has_record", [False, True])
def test_a_gallery_of_one_person_tells_them_from_strangers(request, has_record):
    options = request.getfixturevalue("edgeface") if has_record else {"embedder": "hog"}
    recognizer = Recognizer.train({BOB: [frames_of(BOB, 1, (0, 1, 2, 3))]}, **options)
    answers = recognizer.classify_many([frames_of(each, 0.4) for each in (BOB, ANN, STRANGER)])
    assert [answer.person for answer in answers] == [BOB, None, None]


def test_one_person_is_refused_where_nothing_shows_strangers():
    with pytest.raises(DataError, match="at least two people"):
        Recognizer.train(synthetic(people=1))
    with pytest.raises(DataError, match="for one, use auto or mean"):
        Recognizer.train(gallery([ANN]), method="pml", **CROPS)


def test_a_clip_that_is_poor_already_gets_no_views():
    sharp, other = (photos(person)[0] for person in (ANN, BOB))
    clips = {ANN: [sharp], BOB: [cv2.resize(other, (16, 16))]}
    members = Recognizer.train(clips, embedder="hog", cropped=True).model.gallery.members
    assert [member.clip.views is None for member in members] == [False, True]
