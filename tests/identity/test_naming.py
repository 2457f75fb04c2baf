from dataclasses import replace

import numpy as np
import pytest

from pml_face.identity import Gallery, Identifier, Labels, Member, Policy, TrackTable, name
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


def test_a_limit_that_is_tested_alone_ignores_who_else_is_known():
    known = identifier(Policy(0.01, tests_each_alone=True))
    *kept, last = known.gallery.members
    look_alike = Gallery([*kept, replace(last, clip=clip(face(0, 0.6, 5), 0.4))])
    limits = [
        each.distances([GOOD]).limits[0, 0] for each in (known, replace(known, gallery=look_alike))
    ]
    assert limits[0] == limits[1]
