from dataclasses import replace

import numpy as np
import pytest

from pml_face.arrays import unit_rows
from pml_face.identity import TrackTable, learn, link
from pml_face.identity.probability import BY_COSINE, MatchModel
from pml_face.metric import Space, fit_w
from pml_face.metric.training_data import GroupedTracks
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


#: Whitening undoes only part of a wide change of pose. Where there is none, the descent overfits.
by_pose = pytest.mark.parametrize(("between", "helps"), [(0.0, False), (1.5, True)])


@by_pose
def test_the_descent_is_kept_only_if_held_out_tracks_gain(between, helps):
    table, owners = footage(tracks_each=40, between=between)
    are_neighbours = np.isin((owners[:, None] - owners) % 5, [1, 4])
    data = GroupedTracks([each.features for each in table.faces], owners, are_neighbours)
    start = fit_w.whiten_tracks(data)
    descended = fit_w.descend_on_tracks(data, start)
    later = footage(seed=1, between=between)
    before, after = (
        gap(replace(KNOWN, learned=Space(np.zeros(60), w)), *later) for w in (start, descended)
    )
    assert after > 1.5 * before if helps else after < before / 1.5
    np.testing.assert_array_equal(fit_w.fit_to_tracks(data), descended if helps else start)


@by_pose
def test_footage_gets_the_descent_only_where_it_helps(between, helps, monkeypatch):
    table, owners = footage(tracks_each=40, between=between)
    tested = learn(table, KNOWN, owners.tolist())
    monkeypatch.setattr(fit_w, "MIN_HELD_OUT_TRACKS", 10**9)
    whitened = learn(table, KNOWN, owners.tolist())
    assert np.allclose(tested.learned.matrix(), whitened.learned.matrix()) != helps
    later = footage(seed=1, between=between)
    assert gap(tested, *later) >= (2 if helps else 1) * gap(whitened, *later)
