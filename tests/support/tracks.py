"""Made-up tracks, and archives of them."""

from pathlib import Path

import numpy as np

from pml_face import Clip
from pml_face.archive import guesses, index, recordings, store
from pml_face.archive.database import Database
from pml_face.arrays import unit_rows
from pml_face.faces import Track
from pml_face.media.timebase import Timebase


def made_up_track(features, start, end, quality=0.9):
    """It is seen at every whole second, and embedded at its first."""
    features, times = unit_rows(np.atleast_2d(features)).astype("f4"), np.arange(start, end, 1.0)
    count = len(times)
    return Track(
        *(times, np.tile([0.4, 0.3, 0.6, 0.7], (count, 1)), end, features, 1.0, b"", 0),
        landmarks=np.zeros((count, 5, 2)),
        scores=np.ones(count),
        qualities=np.full(count, quality),
        sample_times=np.full(len(features), times[0]),
        shown_until=np.append(times[1:], end),
    )


def add_video(archive, name, tracks, as_one=False):
    """As `index` would, with each track in a group of its own, or all `as_one` in one scene."""
    path = Path(f"/made-up/{name}.mp4")
    file = store.VideoFile(Clip(path), path, "", f"{name:0>64}")
    recording = recordings.Recording(None, Timebase())
    groups = [[tracks]] if as_one else [[[track]] for track in tracks]
    seen = store.Footage(groups, tracks[-1].end, recording, dict.fromkeys(tracks * as_one, 0))
    with Database(archive.path).writing() as db:
        store.store(db, file, seen)
    index.catch_up(Database(archive.path), guesses.IdentifierCache())
