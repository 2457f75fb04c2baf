import numpy as np
import pytest

from pml_face import Clip, Recognizer, timeline
from pml_face.cli.demo_videos import Role, film, photos
from pml_face.timeline import scan
from pml_face.tracking import observer
from tests.support.videos import (
    ANN,
    BOB,
    CAST,
    CAT,
    STRANGER,
    blank,
    encode,
    frames_of,
    write_pictures,
)

ONE = (8,)


def batches_of(recognizer, clip):
    finder = recognizer.extractor.finder
    return finder.link(finder.observe(clip))


@pytest.fixture
def recognizer(detector_model):
    return Recognizer(detector_model)


@pytest.fixture
def spans(recognizer, tmp_path):
    def find(frames):
        batches = batches_of(recognizer, Clip(encode(tmp_path / "v.mp4", list(frames))))
        tracks = [track for batch in batches for track in batch.convincing(is_stills=False)]
        return sorted((round(track.start, 1), round(track.end, 1)) for track in tracks)

    return find


def test_a_track_ends_at_a_cut_to_a_face_in_the_same_place(spans):
    assert spans(frames_of(ANN, 2, ONE) + frames_of(BOB, 2, ONE)) == [(0, 2), (2, 4)]


def test_a_track_survives_a_short_miss_but_not_a_long_one(spans):
    seen = frames_of(ANN, 2, ONE)
    assert spans(seen + blank(0.6) + seen + blank(2) + seen) == [(0, 4.6), (6.6, 8.6)]


def test_a_track_survives_passing_behind_another_face(spans):
    frames = []
    for left in np.linspace(10, 300, 80).astype(int):
        frame = np.full((160, 400, 3), 48, np.uint8)
        frame[24:136, left : left + 92] = photos(ANN)[8]
        frame[24:136, 154:246] = photos(BOB)[8]
        frames.append(frame)
    assert spans(frames) == [(0, 8), (0, 8)]


def test_a_face_is_traced_back_to_between_two_searches(spans):
    assert spans(film([Role(ANN, ONE, 0, 4), Role(BOB, ONE, 1.4, 3, seat=2)])) == [(0, 4), (1.4, 3)]


def test_each_face_of_a_fast_montage_counts(spans):
    shots = [frames_of(person, 0.3, [8]) for person in (ANN, BOB, CAT, STRANGER)]
    frames = [np.roll(f, 30 * (n % 2) - 15, axis=1) for n, shot in enumerate(shots) for f in shot]
    assert [end for _, end in spans(frames)] == pytest.approx([0.3, 0.6, 0.9, 1.2])


def test_a_face_that_flashes_by_is_nobody(spans):
    assert spans(blank(2) + frames_of(ANN, 0.2) + blank(2)) == []


def test_a_long_track_is_cut_into_pieces_that_abut(spans):
    assert spans(frames_of(ANN, 125, ONE)) == [(0, 60), (60, 120), (120, 125)]


def test_a_still_face_outlasts_the_end_of_its_first_track(recognizer, tmp_path):
    video = encode(tmp_path / "v.mkv", frames_of(ANN, 0.1, ONE) * 604, "ffv1")
    found = [(i.person, i.start, i.end) for i in scan(recognizer, video, max_gap=0)]
    assert found == [(ANN, 0, 60.4)]


def test_a_track_ends_at_the_very_frame_of_a_cut(spans):
    assert spans(frames_of(ANN, 2.1, ONE) + frames_of(BOB, 1.9, ONE)) == [(0, 2.1), (2.2, 4)]


def test_a_cut_in_a_split_screen_restarts_the_sampling_of_the_new_face_alone(recognizer, tmp_path):
    frames = list(film([Role(ANN, ONE, 0, 6), Role(BOB, ONE, 4, 6, seat=1)]))
    for frame in frames[40:]:
        frame[:, 160:][frame[:, 160:] == 48] = 140
    video = Clip(encode(tmp_path / "v.mp4", frames))
    batches = batches_of(recognizer, video)
    stays, comes = sorted((t for b in batches for t in b.tracks), key=lambda track: track.start)
    assert (stays.start, stays.end, comes.start) == pytest.approx((0, 6, 4))
    assert stays.sample_times[stays.sample_times > 3.9][0] == pytest.approx(4)
    assert np.count_nonzero(stays.sample_times > 3.9) <= 2 < len(comes.sample_times)


@pytest.mark.parametrize("pixels_a_frame", [12, 30, 55, 60])
def test_no_box_slides_to_another_person_in_a_pan(recognizer, tmp_path, pixels_a_frame):
    """At 60 pixels a frame, each sampled frame has the next person in the same place."""
    row = [np.pad(photos(p)[8], [(24, 24), (14, 14), (0, 0)], constant_values=48) for p in CAST]
    wide = np.hstack(row)
    lefts = range(0, wide.shape[1] - 360, pixels_a_frame)
    video = encode(tmp_path / "v.mp4", [wide[:, left : left + 360] for left in lefts])
    tracks = [t for batch in batches_of(recognizer, Clip(video)) for t in batch.tracks]
    seats = [
        set((360 * t.boxes[:, ::2].mean(axis=1) + 10 * t.times * pixels_a_frame) // 120)
        for t in tracks
    ]
    assert max(map(len, seats)) == 1
    assert len(set.union(*seats)) >= len(CAST) - 1


def test_a_short_stretch_from_the_middle_finds_its_face(recognizer, demo):
    assert [each.person for each in scan(recognizer, Clip(demo.probe, 1.0, 1.4))] == [ANN]


def test_of_too_many_faces_the_best_are_kept_with_a_warning(recognizer, monkeypatch):
    monkeypatch.setattr(observer, "MAX_FACES_PER_FRAME", 1)
    two = next(film([Role(ANN, ONE, 0, 1), Role(CAT, ONE, 0, 1, seat=1)]))
    answer = recognizer.classify(two)
    assert answer.person in (ANN, CAT)
    assert "only the 1 clearest were kept" in answer.message


def test_a_face_that_shows_only_at_the_end_is_found(recognizer, tmp_path):
    assert (
        recognizer.classify(encode(tmp_path / "v.mp4", blank(20.2) + frames_of(ANN, 0.2))).person
        == ANN
    )


@pytest.mark.parametrize("shape", [(160, 160), (10, 800), (1, 1)])
def test_no_face_is_an_answer(recognizer, shape):
    assert recognizer.classify(np.zeros((2, *shape, 3), np.uint8)).status == "no-face"


def test_main_face_has_all_its_shots_and_no_one_else(recognizer, tmp_path):
    roles = [Role(BOB, ONE, 2, 4.6), Role(CAT, ONE, 0, 3, seat=1)]
    roles += [Role(ANN, ONE, 0, 2), Role(ANN, ONE, 4.6, 6.6, seat=1)]
    path = encode(tmp_path / "v.mp4", list(film(roles)))
    frames = recognizer.extractor.features([Clip(path)])[0].features
    assert {answer.person for answer in recognizer.classify_many(list(frames[:, None]))} == {ANN}
    assert len(frames) > recognizer.classify(Clip(path, end=2, at=(0.25, 0.5))).frames
    assert recognizer.classify(Clip(path, at=(0.75, 0.5))).person == CAT
    assert recognizer.classify(Clip(path, at=(0.5, 0.0))).status == "no-face"


def test_among_equals_the_main_face_is_the_most_central(recognizer, tmp_path):
    frames = list(film([Role(name, ONE, 0, 1, seat) for seat, name in enumerate([BOB, ANN, CAT])]))
    answers = recognizer.classify_many([encode(tmp_path / "v.mp4", frames), frames[0]])
    assert [answer.person for answer in answers] == [ANN, ANN]


def test_a_path_and_an_array_give_the_same_features(recognizer, tmp_path):
    frames = (np.array(frames_of()[::2]) * [1, 0.8, 0.6]).astype(np.uint8)
    video = encode(tmp_path / "v.mkv", frames, "ffv1", "bgr0", times=[n / 5 for n in range(10)])
    clips = [Clip(frames), Clip(write_pictures(tmp_path / "frames", frames)), Clip(video, end=2)]
    array, folder, from_video = (each.features for each in recognizer.extractor.features(clips))
    assert np.array_equal(array, folder)
    assert np.array_equal(array, from_video)


def test_two_people_in_photos_that_look_alike_are_two_tracks(edgeface):
    shown = [(ANN, 0), (ANN, 1), (ANN, 2), (CAT, 0), (BOB, 0)]
    stills = np.array([frames_of(person, 0.1, (photo,))[0] for person, photo in shown])
    assert [len(each.times) for each in timeline.track(stills, **edgeface)] == [3, 1, 1]
