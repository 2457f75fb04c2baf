"""Reducing a clip's tracks to the embeddings of its main face."""

import hashlib
from collections.abc import Iterable

import numpy as np

from pml_face.arrays import spread
from pml_face.errors import NoFaceError
from pml_face.extraction.main_face import count_others, main_face
from pml_face.faces import Encoder, Track, TrackBatch
from pml_face.identity import ClipFeatures
from pml_face.media import Clip
from pml_face.media.files import pictures_in

_MOST_FRAMES = 256  # of one clip's main face


def main_face_features(
    clip: Clip, stream: Iterable[TrackBatch], encoder: Encoder, fps: float
) -> ClipFeatures:
    """Return the embeddings of a clip's main face, or raise `NoFaceError`."""
    tracks, convincing, is_stills = list[Track](), list[Track](), clip.is_stills
    for batch in stream:
        tracks += batch.tracks
        convincing += batch.convincing(is_stills)
    chosen = main_face(clip, tracks, calibration := encoder.calibration)
    if not chosen:
        advice = " at that place" if tracks else " (for a small one, lower --min-face)"
        reason = "no face was found" + advice
        raise NoFaceError(clip.name, "; ".join([reason, *batch.warnings]))
    features = np.vstack([track.features for track in chosen])
    kept = spread(len(features), _MOST_FRAMES)
    portraits = [portrait for track in chosen for portrait in track.portraits]
    rest = [track for track in convincing if track not in chosen]
    is_whole = not clip.start and clip.end is None and clip.at is None
    part = f"{clip.start or 0} {clip.end} {clip.at and tuple(map(float, clip.at))}"
    return ClipFeatures(
        clip.name,
        features[kept],
        hashlib.sha256(features.tobytes()).hexdigest() if clip.is_stream else clip.digest(),
        part="" if is_whole else part,
        thumbnail=max(chosen, key=lambda track: len(track.times)).thumbnail,
        warnings=batch.warnings,
        qualities=np.concatenate([track.sample_qualities for track in chosen])[kept],
        portraits=tuple(portraits[index] for index in kept),
        others=count_others(clip, chosen, rest, calibration),
        strays=_strays(clip, chosen, rest, fps),
        is_stills=clip.is_stills,
    )


def _strays(clip: Clip, chosen: list[Track], rest: list[Track], fps: float) -> tuple[str, ...]:
    """Return the paths of a folder's pictures that show a face, but not the main one."""

    def pictures(tracks: list[Track]) -> set[int]:
        return {round(time * fps) for track in tracks for time in track.times}

    unused = pictures(rest) - pictures(chosen)
    if not (unused and clip.path and clip.path.is_dir()):
        return ()
    return tuple(str(each) for index, each in enumerate(pictures_in(clip.path)) if index in unused)
