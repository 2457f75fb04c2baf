import numpy as np
import pytest

from pml_face.arrays import unit_rows
from pml_face.identity import Calibration, Cue, Template, TrackTable, link
from pml_face.identity import groups as grouping
from pml_face.identity.track_table import CLOTHES
from tests.support.templates import AXES, KNOWN, face, template

RED, BLUE = np.eye(2)


def groups(*templates, apart=(), clothes=(), occasions=None, calibration=KNOWN):
    pairs = np.array(apart, int).reshape(-1, 2)
    return link(
        TrackTable(
            templates,
            pairs,
            scenes=occasions or [0] * len(clothes),
            cues={CLOTHES: Cue.of(clothes)},
        ),
        calibration,
    ).tolist()


def beside_two_clear_faces(third, clothes, **options):
    clear = template(face(0)), template(face(1))
    return groups(*clear, third, apart=[(0, 1)], clothes=clothes, **options)[2]


def test_clothes_link_a_poor_face_that_is_a_little_alike():
    poor = template(face(0, 0.15), 0.3)
    assert beside_two_clear_faces(poor, [RED, BLUE, RED]) == 0
    assert beside_two_clear_faces(poor, [RED, BLUE, BLUE * -1]) == 2


def test_clothes_count_for_nothing_where_people_dress_alike_or_on_another_occasion():
    poor = template(face(0, 0.2), 0.3)
    assert beside_two_clear_faces(poor, [RED, RED, RED]) == 2
    assert beside_two_clear_faces(poor, [RED, BLUE, RED], occasions=[0, 0, 1]) == 2


def test_clothes_never_link_clear_faces():
    assert beside_two_clear_faces(template(face(0, 0.35)), [RED, BLUE, RED]) == 2


def test_faces_in_one_frame_are_never_one_group():
    same = [template(face(0))] * 3
    assert groups(*same, apart=[(1, 2)]) == [0, 0, 2]


def test_one_misplaced_track_does_not_keep_a_persons_groups_apart():
    frontal = [template(face(0, 0.9, n)) for n in range(10)]
    turned = [template(face(0, 0.65, 10), 0.7)] * 10
    stray = template(face(1, 0.9, 10), 0.4)
    assert groups(*frontal, *turned, stray, apart=[(0, 20)]) == [0] * 20 + [20]


def test_two_sure_means_need_a_higher_cosine_than_a_sure_and_a_noisy_one():
    sure, alike = [template(face(0))] * 20, face(0, 0.42)
    assert len(set(groups(*sure, template(alike, 0.5)))) == 1
    assert len(set(groups(*sure, *[template(alike)] * 20))) == 2


def test_unrecognisable_faces_form_no_group_and_bridge_none():
    backs = [template(face(person, blur=0.8)) for person in (2, 2, 3)]
    assert groups(*backs) == [0, 1, 2]
    between = template(0.8 * AXES[-1] + 0.6 * unit_rows(1.1 * AXES[0] + AXES[1]))
    assert groups(template(face(0)), template(face(1)), between) == [0, 1, 0]


@pytest.mark.parametrize(("quality", "count"), [(0.95, 1), (0.4, 2)])
def test_without_that_direction_poor_faces_must_be_more_alike(quality, count):
    plain = Calibration(0.4, knows_faces=True)
    pair = [template(each, quality, plain) for each in (face(0), face(0, 0.5))]
    assert len(set(groups(*pair, calibration=plain))) == count


@pytest.mark.parametrize("seed", range(5))
def test_the_groups_are_those_of_merging_the_best_pair_again_and_again(seed, monkeypatch):
    monkeypatch.setattr(grouping, "bar", lambda first, second: 0 * first * second)
    monkeypatch.setattr(grouping, "_LEAST_PLAIN_BAR", 0)
    random, plain = np.random.default_rng(seed), Calibration(0.55)
    faces = unit_rows(random.normal(size=(40, 6)))
    naive = [[at] for at in range(40)]
    while True:
        means = unit_rows(np.array([faces[own].sum(axis=0) for own in naive]))
        if (cosines := np.triu(means @ means.T, 1)).max() < 0.55:
            break
        keep, drop = np.unravel_index(cosines.argmax(), cosines.shape)
        naive[keep] += naive.pop(drop)
    found = np.array(groups(*(template(each, 1, plain) for each in faces), calibration=plain))
    assert [np.flatnonzero(found == own[0]).tolist() for own in naive] == list(map(sorted, naive))


def test_a_template_leans_on_its_better_frames_unless_all_are_poor():
    assert template(AXES[:3], [0.9, 0.6, 0.1]).weighed.sum(axis=0)[:3].tolist() == [2, 1, 0]
    assert template(AXES[:3], [0.25, 0.15, 0.05]).weighed.sum(axis=0)[:3].tolist() == [1, 1, 1]


def test_a_long_track_is_worth_no_more_than_a_short_one_in_a_pool():
    pooled = Template.pooled([template([face(0)] * 9), template(face(1))])
    assert pooled.evidence == pytest.approx(2)
    assert pooled.mean[:2] == pytest.approx([0.5**0.5] * 2)
