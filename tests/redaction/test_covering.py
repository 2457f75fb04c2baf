"""Covers, from made-up sightings of a textured square in made-up frames."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from pml_face import Clip
from pml_face.errors import UsageError
from pml_face.faces import boxes
from pml_face.identity.visibility import Evidence
from pml_face.media import Frame
from pml_face.redaction import Added, lost_heads
from pml_face.redaction.candidates import CandidateTrack
from pml_face.redaction.choices import Choices, Decision
from pml_face.redaction.covers import covered_shares, paint
from pml_face.redaction.heads import Head
from pml_face.redaction.plan import Plan
from pml_face.redaction.search import SearchedFile, heads_in
from pml_face.redaction.sightings import DRIFT, FrameBoxes, Sightings, placed

RATE, FRAMES, SIDE = 25, 150, 200
EVERY_FRAME = range(FRAMES)
FACE, OTHER = np.array([0.4, 0.4, 0.55, 0.6]), np.array([0.7, 0.1, 0.85, 0.3])
LAMP, RIGHT = np.array([0.1, 0.1, 0.18, 0.2]), np.array([1, 0, 1, 0])
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (10, 8, 3), np.uint8), (30, 40))


def still(frame):
    return FACE


@pytest.fixture
def search(monkeypatch):
    """Search a film whose head is at `place(frame)`, and is detected in the frames `seen_in`."""

    def searched(seen_in, place=still, score=0.9, steps=(), there_in=EVERY_FRAME, others=()):
        def film(clip, wanted):
            for n in sorted(wanted):
                shift = np.column_stack([np.eye(2), place(n)[:2] * SIDE])
                image = cv2.warpAffine(TEXTURE * (n in there_in), shift, (SIDE, SIDE))
                yield Frame(image, n / RATE, n / RATE)

        monkeypatch.setattr(lost_heads, "every_frame", film)
        rows = [(n, placed(place(n)[None], score)) for n in seen_in]
        rows += [(n, row[None]) for row in others for n in EVERY_FRAME]
        changes = np.ones(FRAMES)
        changes[list(steps)] = 60
        seen = Sightings(np.arange(FRAMES) / RATE, changes, FrameBoxes.of(rows))
        return SearchedFile(seen, *heads_in(Clip(b"made up"), seen, [], []))

    return searched


def find(box, score, drift=np.nan):
    (row,) = placed(box[None], score)
    row[DRIFT] = drift
    return row


def planned(searched, **choices):
    return Plan.of(searched, Choices(**choices), {})


def with_ann(searched, evidence, choices=None):
    """The plan that keeps Ann, whose track lies on `FACE` and has a sample in every tenth frame."""
    times = searched.seen.times
    rows = np.column_stack([times, times + 1 / RATE, np.tile(FACE, (FRAMES, 1))])
    track = CandidateTrack("Ann", 1.0, rows, list(range(0, FRAMES, 10)))
    judged = {track: np.array(evidence)}
    return Plan.of(replace(searched, tracks=[track]), choices or Choices(["Ann"]), judged)


def covered(plan, place=still):
    """The frames in which a place is wholly covered."""
    return {n for n in EVERY_FRAME if covered_shares(place(n)[None], plan.covers.at(n))[0] == 1}


def test_one_cover_goes_on_both_ways_and_through_a_long_miss(search):
    plan = planned(search([*range(30, 50), *range(110, 130)]))
    assert covered(plan) == set(EVERY_FRAME)
    assert plan.covers.frames.tolist() == list(EVERY_FRAME)


def test_a_cover_ends_at_a_cut_but_not_at_a_flash(search):
    assert covered(planned(search(range(60, 70), steps=[50, 80]))) == set(range(50, 80))
    assert covered(planned(search(range(60, 70), steps=[80, 81]))) >= set(range(50, 90))


def test_a_cover_follows_a_face_out_of_the_frame(search):
    def leaving(frame):
        return FACE + 0.012 * frame * RIGHT

    assert covered(planned(search(range(42), leaving)), leaving) >= set(range(50))


def test_a_lost_face_is_followed_by_its_pixels_when_it_turns_back(search):
    def there_and_back(frame):
        return FACE + 0.3 * np.sin(frame / 12) * RIGHT

    plan = planned(search(range(15), there_and_back))
    assert covered(plan, there_and_back) >= set(range(60))
    assert boxes.sizes(plan.covers.rows[:, :4])[:, 0].max() < 2.2 * boxes.sizes(FACE)[0]


def test_a_cover_ends_soon_after_its_head_has_gone_and_that_is_a_doubt(search):
    plan = planned(search(range(50), there_in=range(55)))
    assert set(range(55)) <= covered(plan) <= set(range(62))
    (doubt,) = plan.doubts
    assert ("lost" in doubt.reason, doubt.start) == (True, pytest.approx(2.4, abs=0.1))


def test_a_cover_does_not_stay_on_the_head_that_its_own_went_behind(search):
    in_front = np.array([0.51, 0.3, 0.76, 0.7])
    heads = search(range(50), others=[find(in_front, 0.9)]).found.heads
    assert sorted(each.span.stop for each in heads) == [57, FRAMES]


def test_a_doubtful_face_is_covered_for_longer_if_it_was_once_sure(search):
    doubtful = covered(planned(search(range(60, 70), score=0.65)))
    assert set(range(60, 70)) < doubtful < covered(planned(search(range(60, 70))))


@pytest.mark.parametrize(
    ("frames", "score", "height", "is_covered"),
    [(1, 0.7, 0.2, False), (1, 0.8, 0.2, True), (10, 0.55, 0.2, False), (10, 0.55, 0.5, True)],
)
def test_a_weak_find_must_last_or_be_a_close_up(search, frames, score, height, is_covered):
    box = np.array([0.2, 0.2, 0.4, 0.2 + height])
    assert bool(planned(search(range(frames), lambda n: box, score)).stretches) == is_covered


@pytest.mark.parametrize(("drift", "is_covered"), [(0.1, False), (0.0, True)])
def test_a_still_find_has_no_cover_unless_the_whole_picture_is_still(search, drift, is_covered):
    plan = planned(search([], others=[find(FACE, 0.9, drift), find(LAMP, 0.7, 0.0)]))
    assert bool(covered(plan, lambda n: LAMP)) == is_covered
    assert any("never moves" in each.reason for each in plan.doubts) != is_covered


def test_an_ear_gets_no_cover_of_its_own_but_a_sure_face_behind_does(search):
    ear = np.array([0.53, 0.48, 0.59, 0.56])
    counts = [len(search(EVERY_FRAME, others=[find(ear, s)]).found.heads) for s in (0.7, 0.85)]
    assert counts == [1, 2]


def test_a_cover_moves_more_smoothly_than_the_detections(search):
    jitter = np.random.default_rng(0).normal(0, 0.004, (FRAMES, 4))
    plan = planned(search(EVERY_FRAME, lambda n: FACE + jitter[n]))
    assert np.diff(plan.covers.rows[:, :4], axis=0).std() < np.diff(jitter, axis=0).std() / 3
    assert covered(plan) == set(EVERY_FRAME)


def test_shape_and_margin_set_the_area_of_a_cover(search):
    def area(**choices):
        image = np.full((1000, 1000, 3), 255, np.uint8)
        paint(image, planned(search(EVERY_FRAME), **choices).covers.at(9), "fill")
        return (image < 128).mean() / boxes.sizes(FACE).prod()

    found = area(), area(shape="box"), area(shape="box", margin=0), area(margin=0.5)
    assert found == pytest.approx((1.5**2 * np.pi / 4, 1.5**2, 1, np.pi), rel=0.02)


@pytest.mark.parametrize("choices", [{"margin": -1}, {"margin": np.nan}, {"shape": "star"}])
def test_a_wrong_shape_or_margin_is_refused(choices):
    with pytest.raises(UsageError, match=next(iter(choices))):
        Choices(**choices)


def test_a_face_that_is_shown_from_some_frame_on_has_no_cover_there(search):
    evidence = [Evidence.AGAINST] * 3 + [Evidence.FOR] * 12
    plan = with_ann(search(EVERY_FRAME), evidence)
    assert covered(plan) == set(range(38))  # the last sample against it, and 0.7 seconds
    assert [(each.person, each.start, each.end) for each in plan.visible] == [("Ann", 1.52, 6)]


def test_faint_samples_are_shown_unless_they_lead_to_another_face(search):
    strong, faint = [Evidence.FOR] * 5, [Evidence.FAINT] * 5
    assert not covered(with_ann(search(EVERY_FRAME), strong + faint + strong))
    dissolve = with_ann(search(EVERY_FRAME), strong + faint + [Evidence.AGAINST] * 5)
    assert covered(dissolve) == set(range(41, FRAMES))


def test_a_cover_gives_up_its_margin_beside_a_shown_face(search):
    beside = FACE + 0.16 * RIGHT
    plan = with_ann(search(EVERY_FRAME, others=[find(beside, 0.9)]), [Evidence.FOR] * 15)
    shares = covered_shares(np.array([FACE, boxes.squared(beside, 0.6)]), plan.covers.at(70))
    assert shares.tolist() == [0, 1]


def test_an_added_box_covers_every_frame_that_it_touches(search):
    assert covered(planned(search([]), add=[Added("a.mp4", FACE, 1.01, 1.09)])) == {25, 26, 27}


def test_an_added_box_moves_along_its_path(search):
    moving = Added("a.mp4", FACE, path=[(0, *FACE), (FRAMES / RATE, *OTHER)])
    plan = planned(search([]), add=[moving], margin=0)
    assert covered(plan, lambda n: FACE + (OTHER - FACE) * n / FRAMES) == set(EVERY_FRAME)


def test_uncover_drops_only_the_automatic_covers_in_its_box_and_time(search):
    searched, box = search(EVERY_FRAME, others=[find(OTHER, 0.9)]), Added("a.mp4", FACE, 1, 2)
    plan = planned(searched, uncover=[box])
    assert set(EVERY_FRAME) - covered(plan) == set(range(25, 50))
    assert covered(plan, lambda n: OTHER) == set(EVERY_FRAME)
    assert covered(planned(searched, uncover=[box], add=[box])) == set(EVERY_FRAME)


@pytest.mark.parametrize(
    ("actions", "is_covered", "visible"),
    [(["keep"], False, 1), (["delete"], False, 1), (["keep", "hide"], True, 0)],
)
def test_the_last_decision_holds_for_the_whole_stretch(search, actions, is_covered, visible):
    decisions = [Decision(action, 1.0, *boxes.centres(FACE)) for action in actions]
    plan = planned(search(EVERY_FRAME, others=[find(OTHER, 0.9)]), decisions=decisions)
    assert (len(covered(plan)), len(plan.visible)) == (FRAMES * is_covered, visible)
    assert covered(plan, lambda n: OTHER) == set(EVERY_FRAME)


@pytest.mark.parametrize("action", ["keep", "delete"])
def test_a_click_shows_only_its_span_once_nobody_is_kept(search, action):
    click = Decision(action, 4.5, *boxes.centres(FACE), span=(4.0, 5.0))
    plan = planned(search(EVERY_FRAME, others=[find(OTHER, 0.9)]), decisions=[click])
    assert set(EVERY_FRAME) - covered(plan) == set(range(100, 125))
    assert [(each.start, each.end) for each in plan.visible] == [(4.0, 5.0)]
    assert covered(plan, lambda n: OTHER) == set(EVERY_FRAME)


@pytest.mark.parametrize("span", [(0.0, 6.0), (0.8, 1.2)])
def test_a_click_hides_all_of_its_span_and_of_its_stretch(search, span):
    evidence = [Evidence.FOR] * 7 + [Evidence.AGAINST] + [Evidence.FOR] * 7
    before, after = with_ann(search(EVERY_FRAME), evidence).visible
    choices = Choices(["Ann"], decisions=[Decision("hide", 1.0, *boxes.centres(FACE), span)])
    plan = with_ann(search(EVERY_FRAME), evidence, choices)
    assert before.end > 1.2
    assert plan.visible == (() if span[1] == 6 else (after,))


@pytest.mark.parametrize("action", ["keep", "delete"])
@pytest.mark.parametrize("margin", [0.25, 1])
def test_a_click_on_a_cover_that_a_check_added_shows_no_face_beside_it(search, action, margin):
    hand = FACE + 0.1 * RIGHT + [0, 0.13, 0, 0.13]
    late = [Head(np.array(EVERY_FRAME), placed(np.tile(hand, (FRAMES, 1)), 0.7))]
    click = Decision(action, 1.0, *boxes.centres(hand))
    before_the_check = planned(search(EVERY_FRAME), decisions=[click], margin=margin)
    plan = before_the_check.plus(late, "check")
    assert covered(before_the_check) == covered(plan) == set(EVERY_FRAME)
    assert plan.stretches[-1].state != "covered"


@pytest.mark.parametrize("action", ["keep", "delete"])
def test_a_click_that_shows_somebody_who_is_to_be_hidden_is_doubtful(search, action):
    choices = Choices(hide=["Ann"], decisions=[Decision(action, 1.0, *boxes.centres(FACE))])
    (doubt,) = with_ann(search(EVERY_FRAME), [Evidence.AGAINST] * 15, choices).doubts
    assert "Ann, who is to be hidden" in doubt.reason


@pytest.mark.parametrize("action", ["keep", "delete"])
def test_a_click_on_a_cover_that_a_check_added_shows_no_face_under_it(search, action):
    body = FACE + np.array([-0.1, -0.1, 0.1, 0.15])
    late = [Head(np.array(EVERY_FRAME), placed(np.tile(body, (FRAMES, 1)), 0.7))]
    click = Decision(action, 1.0, *boxes.centres(body), is_late=True)
    before_the_check = planned(search(EVERY_FRAME), decisions=[click])
    plan = before_the_check.plus(late, "check")
    assert covered(before_the_check) == covered(plan) == set(EVERY_FRAME)
    assert plan.stretches[-1].state != "covered"


@pytest.mark.parametrize(("score", "is_listed"), [(0.9, True), (0.7, False)])
def test_a_sure_face_whose_cover_is_dropped_is_listed_as_visible(search, score, is_listed):
    searched = search(EVERY_FRAME, score=score)
    uncovered = planned(searched, uncover=[Added("a.mp4", FACE, 1, 2)]).visible
    assert [(each.person, each.start, each.end) for each in uncovered] == [(None, 1, 2)] * is_listed
    deleted = planned(searched, decisions=[Decision("delete", 1.0, *boxes.centres(FACE))])
    assert len(deleted.visible) == is_listed


@pytest.mark.parametrize("style", ["fill", "blur", "pixels"])
@pytest.mark.parametrize("side", [40, 800])
@pytest.mark.parametrize("cover", [[-0.1, 0, 1, 1.2, False], [-0.3, -0.3, 1.3, 1.3, True]])
def test_no_style_leaves_detail_at_any_size(style, side, cover):
    squares = np.random.default_rng(0).integers(0, 2, (20, 20, 1), np.uint8) * 255
    image = np.ascontiguousarray(np.kron(squares, np.ones((side // 20, side // 20, 3), np.uint8)))
    before = image.copy()
    paint(image, np.array([cover, [0.2, 0.2, 0.3, 0.3, False]]), style)
    assert np.abs(image.astype(int) - before).mean() > 110
