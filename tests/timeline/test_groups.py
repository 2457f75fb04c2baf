"""Grouping a stream of tracks, a window at a time."""

import cv2
import numpy as np

from pml_face import Clip, Recognizer
from pml_face.cli.demo_videos import photos
from pml_face.faces import TrackBatch
from pml_face.identity import Calibration
from pml_face.timeline import cluster, scan
from pml_face.timeline.windows import CARRIED_GROUPS, WINDOW_TRACKS, Windows
from tests.support.tracks import made_up_track
from tests.support.videos import CAST, encode

FACES = np.eye(600, dtype="f4")


def windows_over(tracks, **options):
    """Each track closes at its end, and those that are still open hold the rest back."""
    closing = sorted(tracks, key=lambda track: track.end)
    settled = np.minimum.accumulate([np.inf, *(track.start for track in closing[:0:-1])])[::-1]
    batches = [
        TrackBatch((track,), min(horizon, track.end), track.end, (), 0, 0)
        for track, horizon in zip(closing, settled, strict=True)
    ]
    windows = Windows(Calibration(0.4, knows_faces=True), **options)
    return windows, list(windows.over([(Clip(iter(())), batches)]))


def grouped_tracks(windows):
    return [pair for w in windows for pair in zip(w.tracks, w.table.groups, strict=False)]


def test_windows_are_bounded_release_every_track_once_and_remember_a_person():
    tracks = [made_up_track(FACES[n % 600 * (n % 3 > 0)], n, n + 1) for n in range(2500)]
    windows, found = windows_over(tracks)
    seen = grouped_tracks(found)
    assert [track.start for track, _ in seen] == [track.start for track in tracks]
    assert max(len(window.table) for window in found) <= WINDOW_TRACKS + CARRIED_GROUPS + 1
    assert len({windows.final(group) for _, group in seen[::3]}) == 1


def test_faces_that_share_a_frame_stay_apart_across_two_windows():
    twins = [made_up_track(FACES[0], 170, 181), made_up_track(FACES[0], 180, 230)]
    others = [made_up_track(FACES[1], start, start + 10) for start in range(0, 240, 10)]
    late = made_up_track(FACES[0], 181, 182)
    windows, found = windows_over([*twins, *others, late], is_eager=True)
    groups = {
        track.start: windows.final(group)
        for track, group in grouped_tracks(found)
        if track.features[0, 0]
    }
    assert len([window for window in found if window.tracks]) > 1
    assert groups[170] == groups[181] != groups[180]


def in_uniform(person, photo, scale):
    """A frame of one room, with the face at some distance above one red shirt."""
    figure = np.full((230, 150, 3), (150, 140, 110), np.uint8)
    figure[10:122, 29:121], figure[122:] = photos(person)[photo], (170, 30, 30)
    small = cv2.resize(figure, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame = np.full((240, 320, 3), (150, 140, 110), np.uint8)
    frame[-len(small) :, 80 : 80 + small.shape[1]] = small
    return frame


def test_people_in_one_shirt_and_room_stay_apart(networks, tmp_path):
    shots = [(person, *how) for how in [(8, 1.0), (9, 0.5)] for person in CAST]
    video = encode(tmp_path / "v.mp4", [in_uniform(*shot) for shot in shots for _ in range(10)])
    enrolled = {person: [np.array(photos(person)[:2])] for person in CAST[:4]}

    def people_in(each):
        return {person for person, *_ in shots[round(each.start) : round(each.end)]}

    named = [each for each in scan(Recognizer.train(enrolled, **networks), video, 0) if each.person]
    assert all(people_in(each) == {each.person} for each in named)
    assert {each.person for each in named} == set(enrolled)
    groups = cluster([video], **networks).by_cluster().values()
    assert {len(set().union(*map(people_in, group))) for group in groups} == {1}
