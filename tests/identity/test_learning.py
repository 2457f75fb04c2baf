from dataclasses import replace

import numpy as np
import pytest

from pml_face.arrays import unit_rows
from pml_face.identity import TrackTable, fit_w, learn, link
from tests.support.templates import AXES, KNOWN, face, template

POSES = AXES[20:23]


def footage(tracks_each=12, people=5, seed=0):
    """Pose moves everybody's faces alike, and further than people lie apart. Neighbours meet."""
    random, owners = np.random.default_rng(seed), np.tile(np.arange(people), tracks_each)
    templates = []
    for person in owners:
        pose = random.normal(0, 0.6, 3) + random.normal(0, 0.5, (6, 3))
        templates.append(
            template(unit_rows(AXES[person] + pose @ POSES + random.normal(0, 0.02, (6, 60))))
        )
    return TrackTable(
        templates, np.column_stack([range(len(owners) - 1), range(1, len(owners))])
    ), owners


def gap(calibration, scene, owners):
    """How far one person's cosines lie above two people's, in deviations of the latter."""
    means = calibration.directions(scene.faces)
    cosines, are_one = means @ means.T, owners[:, None] == owners
    return (cosines[are_one].mean() - cosines[~are_one].mean()) / cosines[~are_one].std()


def test_what_one_episode_teaches_tells_other_people_apart_too():
    learned, (later, owners) = learn(footage()[0], KNOWN), footage(people=12, seed=1)
    assert gap(learned, later, owners) > 2 * gap(KNOWN, later, owners)


def test_the_groups_are_the_people_only_under_w():
    scene, owners = footage()
    assert link(scene, learn(scene, KNOWN)).tolist() == owners.tolist()
    assert link(scene, KNOWN).tolist() != owners.tolist()


def test_a_few_tracks_or_features_of_which_nothing_is_known_teach_nothing():
    assert learn(footage(tracks_each=3)[0], KNOWN).learned is None
    assert learn(footage()[0], replace(KNOWN, unrecognisable=())).learned is None


def test_copies_of_one_face_leave_w_finite():
    learned = learn(TrackTable([template(face(0))] * 160), KNOWN).learned
    assert np.isfinite(learned.matrix()).all()


def test_look_alikes_who_share_a_frame_raise_the_bar():
    people = [unit_rows(AXES[n % 19] + AXES[19]) for n in range(38)]
    templates, pairs = list(map(template, people)), np.array([(n, n + 1) for n in range(37)])
    assert learn(TrackTable(templates), KNOWN).same_person == KNOWN.same_person
    assert learn(TrackTable(templates, pairs), KNOWN).same_person > KNOWN.same_person


@pytest.mark.parametrize("helps", [False, True])
def test_the_descent_is_kept_only_if_held_out_tracks_gain(helps, monkeypatch):
    scene, _ = footage(tracks_each=40)
    monkeypatch.setattr(fit_w, "_SHRINKAGE", 1.0)
    change = np.diag(np.where(POSES.any(axis=0), 0.5 if helps else 2, 1)).astype("f4")
    monkeypatch.setattr(fit_w._Pairs, "_descended", lambda _, start: start @ change)
    gated = learn(scene, KNOWN).learned.matrix()
    monkeypatch.setattr(fit_w, "FEWEST_CASES", 10**9)
    assert np.allclose(gated, learn(scene, KNOWN).learned.matrix()) != helps
