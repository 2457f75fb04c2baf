"""Active speaker detection: scoring of each face at 25 frames a second during speech."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import boxes
from pml_face.faces.crops import cut_box
from pml_face.media.video import Video
from pml_face.speech.lr_asd import FPS, ROWS_PER_FACE, SIDE, LrAsd
from pml_face.speech.mfcc import mfcc
from pml_face.speech.sound import Sound
from pml_face.timeline import spans
from pml_face.timeline.spans import Span

# In seconds. The network was trained on sequences of up to six, and needs to see a mouth at rest
# too.
_LONGEST_SEQUENCE, _SHORTEST_SEQUENCE, _MARGIN = 6.0, 0.3, 0.3
_MAX_DETECTION_GAP = 0.45  # seconds for which a face may go undetected and still be scored
# Only this many of the largest faces are scored at once, as the cost grows with each.
_MOST_FACES = 8
# The crop's width, and its offset below the box's centre, in units of the box's longer side. The
# authors' 0.7 and 0.2 are for another detector's boxes, and mark more listeners in
# pipelines/speech.py.
_WIDTH, _DROP = 0.6, 0.1


@dataclass(frozen=True)
class SpeakingScores:
    """One face's speaking scores, 25 a second from `start`. A score above 0 means speaking."""

    face: int
    start: float
    scores: Floats

    @property
    def times(self) -> Floats:
        return self.start + (np.arange(len(self.scores)) + 0.5) / FPS


class ActiveSpeakerScorer:
    """Scores how likely each face is to be speaking, reading a video forwards from `start`.

    `faces` maps each face's number to its rows of (time, until, left, top, right, bottom).
    """

    def __init__(self, video: Video, start: float, faces: Mapping[int, Floats]) -> None:
        self._video, self._faces, self._frames = video, faces, video.timed_frames(start)
        self._shown = next(self._frames, None)
        self._grey: Image | None = None
        self._seen = {
            n: spans.joined(rows[:, :2].tolist(), _MAX_DETECTION_GAP) for n, rows in faces.items()
        }

    def looks(
        self, sound: Sound, voices: Sequence[Span], network: LrAsd
    ) -> Iterator[SpeakingScores]:
        """Yield speaking scores for each face that is on screen around the spans in `voices`."""
        around = spans.joined((start - _MARGIN, end + _MARGIN) for start, end in voices)
        for start, end in spans.shared(around, [(sound.start, sound.end)]):
            edges = np.linspace(
                start, end, math.ceil((end - start) / _LONGEST_SEQUENCE) + 1
            ).tolist()
            for part in pairwise(edges):
                for (face, first), crops in self._crops(part).items():
                    audio = sound.between(first / FPS, (first + len(crops) + 1) / FPS)
                    cepstra = mfcc(audio)[: ROWS_PER_FACE * len(crops)]
                    yield SpeakingScores(
                        face, first / FPS, network.scores(np.array(crops), cepstra)
                    )

    def _crops(self, part: Span) -> dict[tuple[int, int], list[Image]]:
        """Return the mouth crops in a time span, keyed by face and first frame number."""
        sequences = [
            (face, range(round(start * FPS), round(end * FPS)))
            for face, seen in self._seen.items()
            for start, end in spans.shared([part], seen)
            if end - start >= _SHORTEST_SEQUENCE
        ]
        sequences.sort(key=lambda sequence: -boxes.sizes(self._faces[sequence[0]][:, 2:]).mean())
        wanted = defaultdict[int, list[tuple[int, int]]](list)
        for face, ticks in sequences:
            if all(len(wanted[tick]) < _MOST_FACES for tick in ticks):
                for tick in ticks:
                    wanted[tick].append((face, ticks.start))
        crops = defaultdict(list)
        for tick in sorted(filter(wanted.get, wanted)):
            if (grey := self._picture_at(time := (tick + 0.5) / FPS)) is None:
                break
            for face, first in wanted[tick]:
                crops[face, first].append(_mouth(grey, self._faces[face], time))
        return crops

    def _picture_at(self, time: float) -> Image | None:
        while self._shown and self._shown[2] <= time:
            self._shown, self._grey = next(self._frames, None), None
        if self._shown and self._grey is None:
            self._grey = cv2.cvtColor(self._video.upright(self._shown[0]), cv2.COLOR_RGB2GRAY)
        return self._grey


def _mouth(grey: Image, rows: Floats, time: float) -> Image:
    box = np.array([np.interp(time, rows[:, 0], edge) for edge in rows[:, 2:].T])
    box *= np.tile(grey.shape[::-1], 2)
    lower = box + np.array([0, 1, 0, 1]) * _DROP * boxes.sizes(box).max()
    return cut_box(grey, boxes.squared(lower, _WIDTH), SIDE)
