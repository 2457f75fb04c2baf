"""Clips to tracks and features, from the cache where possible and in parallel where it pays."""

import logging
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from pml_face import progress
from pml_face.arrays import Features, spread
from pml_face.data import workers
from pml_face.data.cache import CacheEntry, sweep
from pml_face.data.ready_features import read_features
from pml_face.errors import ClipError, NoFaceError, UnreadableClipError, WeightsError, confined_to
from pml_face.faces import Encoder, Track, TrackBatch, main_face
from pml_face.faces.device import usable_cores
from pml_face.faces.encoder import locate_weights
from pml_face.media import Clip
from pml_face.names import counted
from pml_face.settings import Extraction, Reading

log = logging.getLogger(__name__)

_MOST_FRAMES = 256  # of one clip's main face
_CLIPS_WORTH_A_PROCESS = 12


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
        self.finder = self._recipe.finder()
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
        found = self.encoder.fingerprints()
        for name, required in self._required.items():
            if found.get(name) != required:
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
        entries = [self._look_up(clip) for clip in progress.steps(clips, "Checking the cache")]
        missing = {i: clips[i] for i, entry in enumerate(entries) if self._must_extract(entry)}
        with closing(self._delegate(missing)) as arrivals:
            ready: dict[int, list[TrackBatch] | ClipError | None] = {}
            for index, (clip, entry) in enumerate(zip(clips, entries, strict=True)):
                while index in missing and index not in ready and (done := next(arrivals, None)):
                    ready[done[0]] = self._keep(done[1], entries[done[0]])
                is_delegated = index in ready
                source = ready.pop(index, None) or self._obtain(clip, entry, is_delegated)
                yield clip, _stream(clip, source)

    def _look_up(self, clip: Clip) -> CacheEntry | ClipError:
        try:
            digest = clip.digest()
        except ClipError as error:
            return error
        if clip.is_features:
            return UnreadableClipError(clip.name, "ready features hold no faces to track")
        how = [self.settings.model_dump(), self.fingerprints, self._reading.cropped]
        return CacheEntry.of(digest, [*how, clip.is_stills, float(clip.start or 0), clip.end])

    def _must_extract(self, entry: CacheEntry | ClipError) -> bool:
        return isinstance(entry, CacheEntry) and not (self._reading.cache and entry.is_sound())

    def _delegate(
        self, clips: dict[int, Clip]
    ) -> Generator[tuple[int, list[TrackBatch] | ClipError], None, None]:
        """Read the clips on workers, unless this process is better off doing them itself."""
        sweep()
        announcement = f"Extracting {self.settings.embedder} from {counted(len(clips), 'clip')}"
        if address := self._reading.scheduler:
            log.info("%s on the cluster at %s", announcement, address)
            pool, threads, at_once = partial(workers.dask_cluster, address), 1, len(clips)
        else:
            jobs, threads = self._share_cores(len(clips))
            log.info("%s on %s (%s)", announcement, self.device, counted(jobs, "job"))
            if jobs == 1:
                return
            pool, at_once = partial(workers.local_processes, jobs, threads), 2 * jobs
        task = partial(workers.find_tracks, self._recipe, self.fingerprints, threads)
        tasks = {index: partial(task, clip.absolute()) for index, clip in clips.items()}
        yield from workers.run_each(pool, tasks, at_once)

    def _share_cores(self, clips: int) -> tuple[int, int]:
        """How many processes to run, and how many threads each may use."""
        worthwhile = 1 if self.finder.device.is_gpu else clips // _CLIPS_WORTH_A_PROCESS
        cores = usable_cores()
        jobs = max(1, min(clips, self._reading.jobs or min(cores, worthwhile)))
        return jobs, max(1, cores // jobs)

    def _keep(
        self, outcome: list[TrackBatch] | ClipError, entry: CacheEntry | ClipError
    ) -> list[TrackBatch] | ClipError | None:
        """Cache a worker's result as it arrives, and hold it only if that fails."""
        assert isinstance(entry, CacheEntry)
        self.extracted += 1
        if isinstance(outcome, ClipError) or not self._reading.cache:
            return outcome
        deque(entry.record(outcome), maxlen=0)
        return None if entry.is_sound() else outcome

    def _obtain(
        self, clip: Clip, entry: CacheEntry | ClipError, is_delegated: bool
    ) -> Iterable[TrackBatch] | ClipError:
        if isinstance(entry, ClipError):
            return entry
        if self._reading.cache and (cached := entry.read()):
            self.cached += not is_delegated
            return cached
        self.extracted += 1
        batches = self.finder.tracks(clip)
        return entry.record(batches) if self._reading.cache else batches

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
            clip.digest(),
            part="" if is_whole else f"{clip.start or 0} {clip.end} {clip.at}",
            thumbnail=max(chosen, key=lambda track: len(track.times)).thumbnail,
            warnings=batch.warnings,
        )


def _ready(clip: Clip) -> ClipFeatures:
    digest = clip.digest()  # first, as it has the better words for a missing file
    return ClipFeatures(clip.name, read_features(clip), digest)


def _stream(clip: Clip, source: Iterable[TrackBatch] | ClipError) -> Iterator[TrackBatch]:
    if isinstance(source, ClipError):  # under the name that the user gave, and not a worker's
        raise type(source)(clip.name, source.reason) from source
    for batch in source:
        for warning in batch.warnings:
            log.warning("%s: %s", clip.name, warning)
        yield batch
