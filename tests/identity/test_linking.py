import numpy as np
import pytest

from pml_face.arrays import unit_rows
from pml_face.identity import Calibration, Cue, Template, TrackTable, link
from pml_face.identity.groups import Sets, merged, split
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
def test_the_groups_are_those_of_merging_the_best_pair_again_and_again(seed):
    random = np.random.default_rng(seed)
    table = TrackTable(
        [template(np.pad(each, (0, 54))) for each in unit_rows(random.normal(size=(40, 6)))]
    )
    singles, naive = Sets.of(table, KNOWN), np.arange(40)
    while (odds := singles.grouped(naive).log_odds(np.unique(naive))).max() >= 2:
        keep, drop = sorted(np.unravel_index(odds.argmax(), odds.shape))
        naive = np.unique(np.where(naive == drop, keep, naive), return_inverse=True)[1]
    assert 1 < naive.max() < 30
    assert merged(singles, 2).tolist() == naive.tolist()


def look_alikes(cosine, count):
    """Clear tracks of two people whose true faces have this cosine."""
    people = AXES[0], face(0, cosine, 38)
    return [[template(0.9 * each + 0.44 * AXES[21 + n]) for n in range(count)] for each in people]


def test_more_evidence_never_makes_two_people_harder_to_tell_apart():
    def odds(count):
        table = TrackTable([each for own in look_alikes(0.45, count) for each in own])
        sets = Sets.of(table, KNOWN, footage=100).grouped(np.repeat([0, 1], count))
        terms = sets.terms(sets.means, sets.means, sets.pairs)
        return KNOWN.weights.tracks.log_odds(terms._replace(prior=0))[0, 1]

    assert odds(2) > odds(4) > odds(8) > odds(16)


def test_a_group_of_two_people_is_split_and_one_of_one_is_not():
    first, second = look_alikes(0.45, 8)
    assert len(set(split(KNOWN.means(first), KNOWN))) == 1
    people = split(KNOWN.means(first + second[:3]), KNOWN).tolist()
    assert people in ([0] * 8 + [1] * 3, [1] * 8 + [0] * 3)


def test_a_template_leans_on_its_better_frames_unless_all_are_poor():
    assert template(AXES[:3], [0.9, 0.6, 0.1]).weighed.sum(axis=0)[:3].tolist() == [2, 1, 0]
    assert template(AXES[:3], [0.25, 0.15, 0.05]).weighed.sum(axis=0)[:3].tolist() == [1, 1, 1]


def test_a_long_track_is_worth_no_more_than_a_short_one_in_a_pool():
    pooled = Template.pooled([template([face(0)] * 9), template(face(1))])
    assert pooled.evidence == pytest.approx(2)
    assert pooled.mean[:2] == pytest.approx([0.5**0.5] * 2)
