"""The tracking stages that need pixels: detection, sampling and embedding, run as a pipeline."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby, repeat

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.faces import crops
from pml_face.faces.clothes import describe_clothes
from pml_face.faces.crops import Face
from pml_face.faces.detectors.base import Detector
from pml_face.faces.detectors.rotation import refined
from pml_face.faces.encoder import Encoder
from pml_face.faces.quality import face_quality
from pml_face.faces.rotation import levelled
from pml_face.faces.search import STILLS, FaceSearch, Preset, in_batches
from pml_face.limits import MAX_FACES_PER_FRAME
from pml_face.media import Frame
from pml_face.networks.device import Device
from pml_face.threads import local_threads, prefetched
from pml_face.tracking.association import NEW, Associator
from pml_face.tracking.observation import Observation, Sighting
from pml_face.tracking.sampler import Reason, Sampler

_FACES_IN_BATCH = 8  # on a CPU, where more is no faster and shares the cores less evenly


@dataclass(frozen=True)
class _Detected:
    """A frame's faces, each with a pixel template and a quality. A crop's one face is None."""

    frame: Frame
    faces: Sequence[Face | None]
    templates: list[Floats]
    qualities: list[float]
    was_crowded: bool

    @classmethod
    def of(cls, frame: Frame, faces: Sequence[Face | None]) -> "_Detected":
        best = sorted(faces, key=lambda face: -_score(face))[:MAX_FACES_PER_FRAME]
        patches = [crops.patch(frame.image, face) for face in best]
        templates = [crops.as_template(patch) for patch in patches]
        qualities = list(map(partial(face_quality, frame.image), best, patches))
        return cls(frame, best, templates, qualities, len(best) < len(faces))


@dataclass(frozen=True)
class Observer:
    """Turns frames into observations. With no detector, each frame is one face crop."""

    detector: Detector | None
    encoder: Encoder
    device: Device

    def observe(
        self, frames: Iterable[Frame], segment_at: Callable[[float], int], preset: Preset
    ) -> Iterator[Observation]:
        """Yield one observation for each frame, in order. No state passes between segments."""
        threads = self.device.workers
        with (
            local_threads(threads) as pool,
            closing(self._detect(frames, segment_at, preset)) as detected,
        ):
            sampled = self._sample(detected, preset is STILLS, pool)
            for observations, embeddings in prefetched(sampled, threads * preset.reads_ahead):
                for embedding in embeddings:
                    embedding.result()
                yield from observations

    def observe_faces(self, frame: Frame, faces: Sequence[Face | None]) -> Observation:
        """Embed the faces already detected in a photo, and return its observation."""
        detected = _Detected.of(frame, faces)
        observation, _ = _Tracklets(0, is_stills=True).update(detected)
        own = list(zip(observation.sightings, repeat(frame.image), detected.faces))
        size = self.device.batch_size(on_cpu=_FACES_IN_BATCH)
        for first in range(0, len(own), size):
            self._embed(own[first : first + size], is_stills=True)
        return observation

    def _detect(
        self, frames: Iterable[Frame], segment_at: Callable[[float], int], preset: Preset
    ) -> Generator[tuple[int, list[_Detected]], None, None]:
        """Yield each batch of frames with their faces, after the number of its segment."""
        if self.detector is None:
            for segment, own in groupby(frames, lambda frame: segment_at(frame.time)):
                for crops_only in in_batches(own, preset):
                    yield segment, [_Detected.of(frame, [None]) for frame in crops_only]
            return
        search = FaceSearch(self.detector, preset, self.device.workers)
        for batch in search.batches(frames, segment_at):
            yield batch.segment, list(map(_Detected.of, batch.frames, batch.faces))

    def _sample(
        self, batches: Iterable[tuple[int, list[_Detected]]], is_stills: bool, pool: Executor
    ) -> Iterator[tuple[list[Observation], list[Future[None]]]]:
        """Yield each batch's observations, and the futures that will fill in their embeddings."""
        size = self.device.batch_size(on_cpu=_FACES_IN_BATCH)
        for _, own in groupby(batches, lambda batch: batch[0]):
            tracklets = _Tracklets(self.detector.clear if self.detector else 0, is_stills)
            for _, batch in own:
                observations, chosen = [], []
                for detected in batch:
                    observation, indices = tracklets.update(detected)
                    observations.append(observation)
                    image = detected.frame.image
                    chosen += [
                        (observation.sightings[i], image, detected.faces[i]) for i in indices
                    ]
                parts = (chosen[first : first + size] for first in range(0, len(chosen), size))
                yield observations, [pool.submit(self._embed, part, is_stills) for part in parts]

    def _embed(self, chosen: list[tuple[Sighting, Image, Face | None]], is_stills: bool) -> None:
        rough = [(frame, face) for _, frame, face in chosen if face]
        exact = refined(self.detector, rough) if self.detector else [None] * len(chosen)
        samples = []
        for (sighting, frame, _), placed in zip(chosen, exact, strict=True):
            image, face = levelled(frame, placed)
            samples.append(self.encoder.sample(image, face))
            sighting.points = _points(frame, placed)
            sighting.thumbnail = crops.thumbnail(image, face)
            sighting.clothes = describe_clothes(image, face)
        features = self.encoder.encode(samples, in_video=not is_stills)
        for (sighting, _, _), row in zip(chosen, features, strict=True):
            sighting.features = row


class _Tracklets:
    """Associates faces from frame to frame within one segment, and picks those to embed."""

    def __init__(self, clear: float, is_stills: bool) -> None:
        self._clear, self._is_stills = clear, is_stills
        self._associator = Associator()
        self._samplers: list[Sampler] = []
        self._previous: _Detected | None = None

    def update(self, detected: _Detected) -> tuple[Observation, list[int]]:
        """Return a frame's observation, and the indices of the faces to embed."""
        frame, previous, self._previous = detected.frame, self._previous, detected
        is_crop = any(face is None for face in detected.faces)
        points = np.array([_points(frame.image, face) for face in detected.faces]).reshape(-1, 7, 2)
        follows, starts_shot, camera = [0 if previous else NEW], False, None
        across_cut: list[Sampler] = []
        if previous and not is_crop:
            is_abrupt = previous.frame.cut_at is not None
            starts_shot = frame.signature.is_cut_from(previous.frame.signature, is_abrupt)
            if not (is_abrupt or starts_shot):
                camera = frame.signature.shift_from(previous.frame.signature)
            elif not starts_shot:
                across_cut = self._samplers
        if not is_crop:
            follows = self._associator.update(points[:, :2].reshape(-1, 4), camera).tolist()
        self._samplers = [
            Sampler.for_new_face(template, across_cut) if each == NEW else self._samplers[each]
            for each, template in zip(follows, detected.templates, strict=True)
        ]

        sightings, chosen = [], []
        for index, face in enumerate(detected.faces):
            is_clear, quality = _score(face) >= self._clear, detected.qualities[index]
            reason = self._samplers[index].choose(detected.templates[index], is_clear)
            if reason and self._is_stills:  # the next photo may be anybody's, however alike
                reason = Reason.DOUBT
            is_doubtful = follows[index] == NEW if is_crop else reason is Reason.DOUBT
            sightings.append(
                Sighting(points[index], _score(face), quality, follows[index], is_doubtful)
            )
            if reason:
                chosen.append(index)
        size = frame.image.shape[1], frame.image.shape[0]
        shown_until = frame.until if frame.cut_at is None else frame.cut_at
        warnings = (_CROWD_WARNING.format(MAX_FACES_PER_FRAME),) if detected.was_crowded else ()
        observation = Observation(
            frame.time,
            frame.until,
            shown_until,
            size,
            starts_shot,
            frame.is_last,
            sightings,
            warnings,
            ends_with_cut=frame.cut_at is not None,
        )
        return observation, chosen


_CROWD_WARNING = "a frame has over {0} faces, so only the {0} clearest were kept"


def _score(face: Face | None) -> float:
    return 1.0 if face is None else face.confidence


def _points(image: Image, face: Face | None) -> Floats:
    if face is None:
        return np.array([(0, 0), image.shape[1::-1], *[(np.nan, np.nan)] * 5], np.float32)
    return np.vstack([face.box.reshape(2, 2), face.landmarks], dtype=np.float32)
