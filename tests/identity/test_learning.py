from dataclasses import replace

import numpy as np

from pml_face.arrays import unit_rows
from pml_face.identity import TrackTable, learn, link
from pml_face.identity.probability import BY_COSINE, MatchModel
from pml_face.metric import fit_w
from pml_face.metric.paper_cost import DescentSettings
from tests.support.templates import AXES, KNOWN, face, template

POSES = AXES[20:23]


def footage(tracks_each=12, people=5, seed=0, between=0.6):
    """Pose moves everybody's faces alike, and further than people lie apart. Neighbours meet.

    `between` is how far the pose differs between tracks.
    """
    random, owners = np.random.default_rng(seed), np.tile(np.arange(people), tracks_each)
    templates = []
    for person in owners:
        pose = random.normal(0, between, 3) + random.normal(0, 0.5, (6, 3))
        templates.append(
            template(unit_rows(AXES[person] + pose @ POSES + random.normal(0, 0.02, (6, 60))))
        )
    return TrackTable(
        templates, np.column_stack([range(len(owners) - 1), range(1, len(owners))])
    ), owners


def gap(calibration, table, owners):
    """How far one person's cosines lie above two people's, in deviations of the latter."""
    means = calibration.directions(table.faces)
    cosines, are_one = means @ means.T, owners[:, None] == owners
    return (cosines[are_one].mean() - cosines[~are_one].mean()) / cosines[~are_one].std()


def test_what_one_episode_teaches_tells_other_people_apart_too():
    learned, (later, owners) = learn(footage()[0], KNOWN), footage(people=12, seed=1)
    assert gap(learned, later, owners) > 2 * gap(KNOWN, later, owners)


def test_the_groups_are_the_people_only_under_w():
    # Real networks' weights trust the plain cosine too, which pose swamps here.
    by_w = BY_COSINE._replace(learned=BY_COSINE.learned + BY_COSINE.plain, plain=0)
    (table, owners), known = footage(), replace(KNOWN, fitted=MatchModel(by_w, by_w))
    assert link(table, learn(table, known)).tolist() == owners.tolist()
    assert link(table, known).tolist() != owners.tolist()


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


def gain_of_the_descent(between, monkeypatch):
    """How many times wider the gap is on other footage than under the whitening alone."""
    table, owners = footage(tracks_each=40, between=between)
    descended = learn(table, KNOWN, owners.tolist())
    monkeypatch.setattr(fit_w, "TRACK_DESCENT", DescentSettings(rounds=0))
    whitened, later = learn(table, KNOWN, owners.tolist()), footage(seed=1, between=between)
    return gap(descended, *later) / gap(whitened, *later)


def test_the_descent_undoes_a_change_of_pose_that_is_too_wide_for_the_whitening(monkeypatch):
    assert gain_of_the_descent(1.5, monkeypatch) > 2


def test_the_descent_does_not_overfit_where_the_whitening_is_enough(monkeypatch):
    assert gain_of_the_descent(0.0, monkeypatch) > 0.9
