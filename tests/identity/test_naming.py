from dataclasses import replace

import numpy as np
import pytest

from pml_face.identity import (
    Gallery,
    Identifier,
    Labels,
    Member,
    Policy,
    Template,
    TrackTable,
    name,
)
from pml_face.identity.strangers import StrangerRule
from pml_face.metric import Space, SubspaceMatcher
from tests.support.templates import KNOWN, clip, face, template


def identifier(policy, qualities=(1.0,) * 4):
    """It knows the people 0, 1 and so on."""
    members = [Member(str(n), clip(face(n), quality)) for n, quality in enumerate(qualities)]
    matcher = SubspaceMatcher(Space(0 * face(0)), 1, mean_weight=1.0)
    return Identifier(Gallery(members), matcher, StrangerRule(1, 0.1, 1, 0.1, ""), KNOWN, policy)


def names(*groups, apart=(), labels=None, known=None):
    table = TrackTable(
        [each for own in groups for each in own], np.array(apart, int).reshape(-1, 2)
    )
    numbers = np.repeat(range(len(groups)), list(map(len, groups)))
    known = known or identifier(Policy(0.01, threshold=0.5))
    return [each.person for each in name(known, table.grouped(numbers), labels)]


GOOD, POOR = template(face(0, 0.9)), template(face(0, 0.1, 1), 0.3)


def test_a_group_is_named_from_its_best_track():
    assert names([GOOD, POOR]) == ["0", "0"]
    assert names([GOOD], [POOR]) == ["0", None]


def test_weak_tracks_earn_a_name_together():
    weak = [template(face(0, 0.4, noise)) for noise in range(6)]
    assert set(names(*([each] for each in weak))) == {None}
    assert set(names(weak)) == {"0"}


def test_a_track_that_matches_someone_else_keeps_its_own_name():
    assert names([GOOD, template(face(1, 0.6))]) == ["0", "1"]


def test_two_faces_together_share_a_name_only_if_both_are_beyond_doubt():
    clear = [template(face(0))]
    assert names(clear, [template(face(0, 0.6))], apart=[(0, 1)]) == ["0", None]
    assert names(clear, [GOOD], apart=[(0, 1)]) == ["0", "0"]


@pytest.mark.parametrize(("size", "rest"), [(3, None), (8, "0")])
def test_a_group_that_is_often_outbid_loses_the_name_altogether(size, rest):
    found = names([GOOD], [template(face(0, 0.6, 1))] * size, apart=[(0, 1)])
    assert found == ["0", None, *[rest] * (size - 1)]


def test_a_label_stands_over_a_match_and_spreads_only_with_a_majority():
    assert names([GOOD], labels=Labels({0: "2"})) == ["2"]
    assert names([GOOD, POOR], labels=Labels({0: "2"})) == ["2", "2"]
    assert names([GOOD, GOOD, GOOD, POOR], labels=Labels({0: "2"})) == ["2", "0", "0", "0"]


def test_a_denied_name_comes_neither_from_the_face_nor_from_its_group():
    assert names([GOOD, GOOD, POOR], labels=Labels({}, {(1, "0"), (2, "0")})) == ["0", None, None]


def test_an_unrecognisable_face_follows_its_group_but_spreads_no_label():
    back = template(face(0, blur=0.7))
    assert names([back], known=identifier(Policy(0.01))) == [None]
    assert names([GOOD, back]) == ["0", "0"]
    assert names([back, POOR], labels=Labels({0: "2"})) == ["2", None]


def test_two_poor_faces_must_be_nearer_than_a_poor_and_a_clear_one():
    probe = [template(face(0, 0.5), 0.3)]
    assert names(probe, known=identifier(Policy(0.01))) == ["0"]
    assert names(probe, known=identifier(Policy(0.01), [0.3, 1, 1, 1])) == [None]


def verdicts(*groups, known):
    table = TrackTable([each for own in groups for each in own])
    return name(known, table.grouped(np.repeat(range(len(groups)), list(map(len, groups)))))


def test_a_persons_odds_ignore_who_else_is_known():
    known = identifier(Policy(0.01))
    *kept, last = known.gallery.members
    look_alike = Gallery([*kept, replace(last, clip=clip(face(0, 0.6, 5), 0.4))])
    first, second = (each.matches([GOOD]) for each in (known, replace(known, gallery=look_alike)))
    assert first.margins[0, 0] == second.margins[0, 0]


def test_confidence_grows_with_likeness_and_two_likely_people_share_it():
    known = identifier(Policy(0.5))
    rising = verdicts(*([template(face(0, cosine))] for cosine in (0.3, 0.36, 0.9)), known=known)
    assert 0 < rising[0].confidence < rising[1].confidence < rising[2].reported_confidence < 1
    (torn,) = verdicts([template(face(0) + face(1))], known=known)
    assert torn.confidence == pytest.approx(0.5, abs=0.01)


def test_a_track_that_is_unlike_its_group_is_less_certain_than_the_rest():
    *good, poor = verdicts([GOOD, GOOD, GOOD, POOR], known=identifier(Policy(0.01)))
    assert poor.person == good[0].person == "0"
    assert poor.confidence < 0.9 < 0.99 < good[0].confidence
    strict = verdicts([GOOD, GOOD, GOOD, POOR], known=identifier(Policy(0.01, min_confidence=0.9)))
    assert [each.person for each in strict] == ["0", "0", "0", None]


def test_one_lucky_track_does_not_name_a_look_alikes_group():
    look_alike = [template(face(0, 0.3, 1))] * 20
    assert (
        names([*look_alike, template(face(0, 0.55, 1))], known=identifier(Policy(0.01)))[0] is None
    )


def test_a_tenth_of_the_false_alarm_rate_takes_ten_times_the_odds():
    usual, strict = (identifier(Policy(rate)).matches([GOOD]).margins for rate in (0.01, 0.001))
    assert usual - strict == pytest.approx(np.log(10), abs=1e-4)


def test_the_same_likeness_counts_for_less_in_a_larger_crowd():
    known = identifier(Policy(0.01))
    few, many = (known.in_footage(KNOWN, size).matches([GOOD]).margins[0, 0] for size in (5, 5000))
    assert many < few - 1


@pytest.mark.parametrize("quality", [0.1, 0.3, 0.6, 1.0])
def test_a_clip_is_classified_as_the_same_face_in_footage_is_named(quality):
    known = identifier(Policy(0.01))
    clips = [template(face(0, cosine), quality) for cosine in np.linspace(0.05, 0.95, 19)]
    found, named = known.distances(clips), [names([each], known=known)[0] for each in clips]
    assert found.is_named.tolist() == [each == "0" for each in named]
    assert set(named) == {"0", None}
    assert np.ptp(found.nearest_limits) < 0.05


def test_a_look_alike_needs_more_likeness_the_more_footage_there_is_of_them():
    known, one = identifier(Policy(0.01)), template(face(0, 0.5))
    known = replace(known, footage=1000)
    few, many = (known.terms([Template.summed([one] * n)]) for n in (2, 200))
    odds = [KNOWN.weights.enrolled.log_odds(each._replace(prior=0))[0, 0] for each in (few, many)]
    assert odds[1] < odds[0] - 2


def test_separate_photos_must_be_more_alike_than_the_frames_of_one_video():
    known, video = identifier(Policy(0.01)), clip([face(0, 0.5)] * 5, quality=0.7)
    probes = [known.probe(video), known.probe(replace(video, is_stills=True))]
    of_video, of_photos = known.distances(probes).nearest_limits
    assert of_photos < of_video - 0.03
