"""Collecting unlabelled face tracks for fine-tuning, as stacks of aligned crops."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pml_face import progress
from pml_face.arrays import Image, spread
from pml_face.datasets.dataset import clips_under, read_listing
from pml_face.errors import ClipError, DataError
from pml_face.extraction import Extractor
from pml_face.extraction.main_face import main_face
from pml_face.faces import Track, TrackBatch
from pml_face.faces.crops import ARCFACE_LAYOUT, aligned_crop
from pml_face.faces.embedders.dinov2 import SIDE
from pml_face.media import Clip, read_frames
from pml_face.media.files import why_missing

log = logging.getLogger(__name__)

_CROPS_PER_TRACK = 8
MOST_TRACKS = 10_000  # 3 GB of crops


def find_clips(sources: Iterable[str | os.PathLike[str]]) -> list[Clip]:
    """Return the clips in the given files, folders and data set CSV files, ignoring labels."""
    clips: list[Clip] = []
    for source in map(Path, sources):
        if not source.exists():
            raise DataError(f"{source}: {why_missing(Path(source), 'no such file or folder')}")
        if source.is_dir():
            clips += map(Clip, clips_under(source))
        elif source.suffix.lower() in (".csv", ".tsv"):
            clips += [entry.clip for entry in read_listing(source)]
        else:
            clips.append(Clip(source))
    return clips


def crop_tracks(clips: Sequence[Clip], extractor: Extractor) -> list[Image]:
    """Return the aligned crops of each track that has two or more.

    Each array has shape (n_crops, SIDE, SIDE, 3). A set of photos, or a clip that points at a face,
    gives one track: that of its main face.
    """
    stacks: list[Image] = []
    with closing(extractor.tracks(clips)) as streams:
        for clip, stream in progress.steps(streams, "Collecting faces", len(clips)):
            try:
                stacks += _cropped(clip, _faces(clip, stream, extractor), extractor)
            except ClipError as error:
                log.warning("Skipped %s", error)
            if len(stacks) > MOST_TRACKS:
                log.warning("Only the first %d tracks are used", MOST_TRACKS)
                break
    return stacks[:MOST_TRACKS]


def _faces(clip: Clip, stream: Iterable[TrackBatch], extractor: Extractor) -> list[list[Track]]:
    if clip.is_stills or clip.at:
        tracks = [track for batch in stream for track in batch.tracks]
        return [main_face(clip, tracks, extractor.encoder.calibration)]
    return [[track] for batch in stream for track in batch.convincing(is_stills=False)]


def _cropped(clip: Clip, faces: list[list[Track]], extractor: Extractor) -> list[Image]:
    """Decode the clip again and crop each face, since tracks keep no pixels."""
    wanted = defaultdict(list)
    for number, tracks in enumerate(faces):
        seen = [(track, index) for track in tracks for index in range(len(track.times))]
        for track, index in (seen[each] for each in spread(len(seen), _CROPS_PER_TRACK)):
            wanted[track.times[index]].append((number, track, index))
    crops = defaultdict(list)
    for frame in read_frames(clip, extractor.settings.fps) if wanted else ():
        for number, track, index in wanted.get(frame.time, ()):
            face = track.face_at(index, frame.image)
            crops[number].append(aligned_crop(frame.image, face, SIDE, ARCFACE_LAYOUT))
    return [np.stack(stack) for stack in crops.values() if len(stack) > 1]
