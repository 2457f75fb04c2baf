"""Clips to tracks and features, from the cache where possible and in parallel where it pays."""

import hashlib
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pml_face import progress
from pml_face.arrays import Features, spread
from pml_face.data import workers
from pml_face.data.cache import CacheEntry, sweep
from pml_face.data.planning import delegate, plan, share_cores
from pml_face.data.ready_features import read_features
from pml_face.data.supply import Supply
from pml_face.errors import ClipError, NoFaceError, UnreadableClipError, WeightsError, confined_to
from pml_face.faces import Encoder, Track, TrackBatch, main_face
from pml_face.faces.encoder import locate_weights
from pml_face.faces.tracking.segments import Segments
from pml_face.media import Clip
from pml_face.names import counted
from pml_face.settings import Extraction, Reading, is_own

log = logging.getLogger(__name__)

_MOST_FRAMES = 256  # of one clip's main face


@dataclass(frozen=True, eq=False)
class ClipFeatures:
    """A clip's main face. `digest` is of the whole file; `part` says which stretch and face."""

    name: str
    features: Features
    digest: str
    part: str = ""
    thumbnail: bytes = b""
    warnings: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[str, str]:
        """Equal for two copies of one clip, whatever they are called."""
        return self.digest, self.part


class Extractor:
    """Reads clips in one way.

    Parameters
    ----------
    weights : mapping, optional
        Where each embedder's weights were last, in case `reading` does not say.
    fingerprints : mapping, optional
        The hashes that the weights must have.
    """

    def __init__(
        self,
        settings: Extraction,
        reading: Reading,
        weights: Mapping[str, str] | None = None,
        fingerprints: Mapping[str, str] | None = None,
    ) -> None:
        self.settings, self._reading, self._required = settings, reading, fingerprints or {}
        self.weights = locate_weights(settings, reading.weights, weights or {})
        self._recipe = workers.Recipe(
            settings, tuple(self.weights.items()), reading.cropped, reading.device
        )
        self.finder = self._recipe.finder(own=reading)
        #: How many clips had to be decoded, and how many came from the cache.
        self.extracted = self.cached = 0

    @property
    def encoder(self) -> Encoder:
        return self.finder.encoder

    @property
    def device(self) -> str:
        return self.finder.device.name

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        found = self.finder.fingerprints()
        for name, required in self._required.items():
            is_unused = self._reading.cropped and name == self.settings.detector
            if found.get(name) != required and not is_unused:
                raise WeightsError(
                    f"the model was trained with other {name} weights (hash {required[:12]}) "
                    f"than {self.weights.get(name, 'the default ones')} "
                    f"({found.get(name, '')[:12]}), so their features cannot be compared; "
                    "pass the same ones with --weights, or train again"
                )
        return found

    def features(self, clips: Sequence[Clip]) -> list[ClipFeatures | ClipError]:
        """Each clip's main face, or why there is none."""
        streams = self.tracks([clip for clip in clips if not clip.is_features])
        results: list[ClipFeatures | ClipError] = []
        try:
            for clip in progress.steps(clips, "Reading clips"):
                try:
                    stream = None if clip.is_features else next(streams)[1]
                    with confined_to(clip.name):
                        results.append(self._main_face(clip, stream) if stream else _ready(clip))
                except ClipError as error:
                    results.append(error)
        finally:
            streams.close()
        return results

    def tracks(
        self, clips: Sequence[Clip]
    ) -> Generator[tuple[Clip, Iterator[TrackBatch]], None, None]:
        """Each clip with a stream of its tracks. A clip's error is raised from its own stream."""
        found = [self._look_up(clip) for clip in progress.steps(clips, "Checking the cache")]
        missing = [
            supply
            for supply in found
            if isinstance(supply, Supply) and not (supply.entry and supply.entry.is_whole())
        ]
        with closing(self._delegate(missing)) as arrivals:
            for clip, supply in zip(clips, found, strict=True):
                yield clip, self._stream(clip, supply, partial(next, arrivals))

    def _look_up(self, clip: Clip) -> Supply | ClipError:
        segments = Segments(clip, self.settings.fps)
        try:
            with confined_to(clip.name):
                clip.check_exists()
                if clip.is_features:
                    raise UnreadableClipError(clip.name, "ready features hold no faces to track")
                if (how := self._circumstances) is None or clip.is_stream:
                    return Supply(segments, None)
                part = [clip.is_stills, float(clip.start or 0), clip.end]
                return Supply(segments, CacheEntry.of(clip.digest(), how + part))
        except ClipError as error:
            return error

    @property
    def _circumstances(self) -> list[object] | None:
        """All that shapes observations, or None if they are not to be cached."""
        fingerprints = self.fingerprints
        # Without a fingerprint, nothing tells one state of a user's object from another.
        if not self._reading.cache or any(name not in fingerprints for name in self._own_networks):
            return None
        return [self.settings.model_dump(), fingerprints, self._reading.cropped]

    @property
    def _own_networks(self) -> list[str]:
        return list(filter(is_own, [self.settings.embedder, self.settings.detector]))

    def _delegate(self, missing: list[Supply]) -> Generator[None, None, None]:
        """Hand the work to workers, if they pay. Each step of the result awaits one task."""
        portable = [each for each in missing if not each.segments.clip.is_stream]
        tasks = [] if self._own_networks else [task for each in portable for task in plan(each)]
        jobs, threads = share_cores(tasks, self.finder.device, self._reading.jobs)
        place = f"{self.device} ({counted(jobs, 'job')})"
        if tasks and (address := self._reading.scheduler):
            place = f"the cluster at {address}"
            crew = workers.on_cluster(address, self._recipe, self.fingerprints)
        elif jobs == 1:
            crew = None
        elif self.finder.device.is_gpu:
            crew = workers.on_threads(jobs, self.finder)
        else:
            crew = workers.on_processes(jobs, threads, self._recipe, self.fingerprints)
        if missing:
            sweep()
            clips = counted(len(missing), "clip")
            log.info("Extracting %s from %s on %s", self.settings.embedder, clips, place)
        return delegate(tasks, crew)

    def _stream(
        self, clip: Clip, supply: Supply | ClipError, wait: Callable[[], None]
    ) -> Iterator[TrackBatch]:
        if isinstance(supply, ClipError):
            raise supply
        try:
            with confined_to(clip.name):
                for batch in self.finder.link(supply.observations(self.finder, wait)):
                    for warning in batch.warnings:
                        log.warning("%s: %s", clip.name, warning)
                    yield batch
        finally:
            self.extracted += supply.is_extracted
            self.cached += not supply.is_extracted

    def _main_face(self, clip: Clip, stream: Iterable[TrackBatch]) -> ClipFeatures:
        tracks: list[Track] = []
        for batch in stream:
            tracks += batch.tracks
        chosen = main_face(clip, tracks, self.encoder)
        if not chosen:
            reason = "no face was found" + (" at that place" if tracks else "")
            raise NoFaceError(clip.name, "; ".join([reason, *batch.warnings]))
        features = np.vstack([track.features for track in chosen])
        is_whole = not clip.start and clip.end is None and clip.at is None
        return ClipFeatures(
            clip.name,
            features[spread(len(features), _MOST_FRAMES)],
            hashlib.sha256(features.tobytes()).hexdigest() if clip.is_stream else clip.digest(),
            part="" if is_whole else f"{clip.start or 0} {clip.end} {clip.at}",
            thumbnail=max(chosen, key=lambda track: len(track.times)).thumbnail,
            warnings=batch.warnings,
        )


def _ready(clip: Clip) -> ClipFeatures:
    clip.check_exists()
    return ClipFeatures(clip.name, read_features(clip), clip.digest())
