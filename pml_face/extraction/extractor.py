"""The `Extractor`, which gets tracks and embeddings from the cache, workers or this process."""

import logging
import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from pml_face import progress
from pml_face.datasets.ready_features import read_features
from pml_face.errors import ClipError, UnreadableClipError, WeightsError, confined_to
from pml_face.extraction import workers
from pml_face.extraction.cache import CacheEntry, CacheLimits, expire, sweep
from pml_face.extraction.clip_features import main_face_features
from pml_face.extraction.segment_source import SegmentSource, up_to
from pml_face.extraction.tasks import Task, delegate, is_worth_a_gpu, plan, share_cores
from pml_face.extraction.views import views_of
from pml_face.faces import Encoder, TrackBatch
from pml_face.faces.encoder import locate_weights
from pml_face.identity import ClipFeatures
from pml_face.media import Clip
from pml_face.names import counted
from pml_face.networks.device import Device, device_for
from pml_face.networks.gpu_client import or_cpu, shared
from pml_face.settings import Extraction, Reading, Settings, is_own
from pml_face.threads import local_threads, threaded_map
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.segments import Segments

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Extractor:
    """Extracts face tracks and embeddings from clips, with one set of settings and networks.

    Parameters
    ----------
    weights : mapping, optional
        Where each embedder's weights were last, in case `reading` does not say.
    fingerprints : mapping, optional
        The checksums that the weights must have.
    """

    def __init__(
        self,
        settings: Extraction,
        reading: Reading,
        weights: Mapping[str, str] | None = None,
        fingerprints: Mapping[str, str] | None = None,
    ) -> None:
        self.settings, self._reading, self._required = settings, reading, fingerprints or {}
        self.stream = reading.stream
        self.weights = locate_weights(settings, reading.weights, weights or {})
        self._spec = workers.FinderSpec(
            settings, tuple(self.weights.items()), reading.cropped, device_for(reading.device)
        )
        self.finder = self._spec.finder(own=reading)
        self._device = self._spec.device
        #: How many clips had to be decoded, and how many came from the cache.
        self.extracted = self.cached = 0

    @classmethod
    def of(cls, settings: Settings) -> "Extractor":
        return cls(settings.part(Extraction), settings.part(Reading))

    @property
    def encoder(self) -> Encoder:
        return self.finder.encoder

    @property
    def device(self) -> str:
        """The name of the device that has read clips, or will. With `auto`, it may be either."""
        return self._device.name

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """The checksum of each network's weights. Raises if one is not the required one."""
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

    def without_cache(self) -> "Extractor":
        """Return an extractor with the same networks that neither reads nor fills the cache."""
        other = copy(self)
        other._reading = self._reading.model_copy(update={"cache": False})
        return other

    def warm_up(self) -> None:
        """Check the weights and load the networks, so that the first clip need not wait."""
        _ = self.fingerprints
        self.finder.warm_up()

    def features(self, clips: Sequence[Clip]) -> list[ClipFeatures | ClipError]:
        """Return the embeddings of each clip's main face, or the clip's error."""
        streams = self.tracks([clip for clip in clips if not clip.is_features])
        results: list[ClipFeatures | ClipError] = []
        try:
            for clip in progress.steps(clips, "Reading clips"):
                try:
                    if clip.is_features:
                        results.append(_ready(clip))
                        continue
                    clip, stream = next(streams)
                    with confined_to(clip.name):
                        results.append(
                            main_face_features(clip, stream, self.encoder, self.settings.fps)
                        )
                except ClipError as error:
                    results.append(error)
        finally:
            streams.close()
        return results

    def with_stream(self, clip: Clip) -> Clip:
        """Return the clip with this run's video stream index, unless it has its own."""
        is_left = self.stream is None or clip.stream is not None or clip.file is None
        return clip if is_left else replace(clip, stream=self.stream)

    def with_views(self, clip: ClipFeatures, count: int) -> ClipFeatures:
        """Return the clip with the embeddings of `count` augmented views of its faces.

        Precomputed embeddings have no pixels, and are returned unchanged.
        """
        if not (count and clip.portraits):
            return clip
        views = views_of(clip.portraits, count, self.finder, clip.digest, self._key_parts)
        return replace(clip, views=views, portraits=())

    def tracks(
        self, clips: Sequence[Clip]
    ) -> Generator[tuple[Clip, Iterator[TrackBatch]], None, None]:
        """Yield each clip with an iterator over its tracks.

        A clip's error is raised from its own iterator.
        """
        clips, limits = list(map(self.with_stream, clips)), CacheLimits.in_use()
        found = [self._look_up(clip) for clip in progress.steps(clips, "Checking the cache")]
        missing = [
            source
            for source in found
            if isinstance(source, SegmentSource) and not (source.entry and source.entry.is_whole())
        ]
        try:
            with closing(self._delegate(missing)) as arrivals:
                for clip, source in zip(clips, found, strict=True):
                    yield clip, self._stream(clip, source, partial(next, arrivals))
        finally:
            if self._reading.cache:
                expire(limits)

    def each(
        self, job: Callable[[FaceFinder, Path], Result], clips: Sequence[Clip]
    ) -> Iterator[tuple[Clip, Result | ClipError]]:
        """Run a short job on each file, and yield each result or error as it finishes.

        The jobs run on threads, or on the Dask cluster if there is one.
        """
        at_once, fingerprints = self._reading.jobs or self.finder.device.workers, self.fingerprints
        pool, work = partial(local_threads, at_once), partial(job, self.finder)
        if (address := self._reading.scheduler) and not self._own_networks:
            pool, at_once = partial(workers.dask_cluster, address), workers.MOST_ON_A_CLUSTER
            work = partial(workers.run_in_worker, self._spec, fingerprints, job)
        tasks = {clip: partial(work, Path(clip.name).absolute()) for clip in clips}
        for clip, outcome in workers.run_each(pool, tasks, 2 * at_once):
            if isinstance(outcome, ClipError):  # under the name that the user gave
                outcome = type(outcome)(clip.name, outcome.reason)
            yield clip, outcome

    def _look_up(self, clip: Clip) -> SegmentSource | ClipError:
        segments = Segments(clip, self.settings.fps)
        try:
            with confined_to(clip.name):
                clip.check_exists()
                if clip.is_features:
                    raise UnreadableClipError(clip.name, "ready features hold no faces to track")
                if (how := self._key_parts) is None or clip.is_stream:
                    return SegmentSource(segments, None)
                digest, is_stills = clip.digest(), clip.is_stills
                whole = CacheEntry.of(digest, [*how, is_stills, 0.0, None])
                if clip.at and whole.is_whole():  # as the rows that `cluster` writes are
                    return SegmentSource(
                        Segments(Clip(clip.source, stream=clip.stream), self.settings.fps), whole
                    )
                part = [is_stills, float(clip.start or 0), clip.end]
                return SegmentSource(segments, CacheEntry.of(digest, how + part))
        except ClipError as error:
            return error

    @property
    def _key_parts(self) -> list[object] | None:
        """The settings and checksums that affect observations, or None to cache nothing."""
        fingerprints = self.fingerprints
        # Without a fingerprint, nothing tells one state of a user's object from another.
        if not self._reading.cache or any(name not in fingerprints for name in self._own_networks):
            return None
        return [self.settings.model_dump(), fingerprints, self._reading.cropped]

    @property
    def _own_networks(self) -> list[str]:
        return list(filter(is_own, [self.settings.embedder, self.settings.detector]))

    def _delegate(self, missing: list[SegmentSource]) -> Generator[None, None, None]:
        """Choose a worker pool for the uncached segments, if one is worth starting.

        Each step of the returned generator waits for one task.
        """
        portable = [each for each in missing if not each.segments.clip.is_stream]
        tasks = [] if self._own_networks else list(chain(*threaded_map(plan, portable)))
        (jobs, threads), device = share_cores(tasks, self._reading.jobs), self._spec.device
        pool, address = None, self._reading.scheduler if tasks else None
        if address:
            pool = workers.on_cluster(address, self._spec, self.fingerprints)
        elif jobs > 1:
            spec = replace(self._spec, device=(device := self._device_of_workers(tasks)))
            pool = workers.on_processes(jobs, threads, spec, self.fingerprints)
        if missing:
            sweep()
            clips, here = counted(len(missing), "clip"), f"{device.name} ({counted(jobs, 'job')})"
            place = f"the cluster at {address}" if address else here
            log.info("Extracting %s from %s on %s", self.settings.embedder, clips, place)
        return self._checking(device, delegate(tasks, pool))

    def _device_of_workers(self, tasks: list[Task]) -> Device:
        """Return the device for local workers, and start its GPU server if it is a GPU."""
        is_faster = self.finder.gains_from_a_gpu and is_worth_a_gpu(tasks)
        device = device_for(self._reading.device, is_faster)
        return shared(device) if device.is_gpu else device

    def _checking(
        self, device: Device, arrivals: Generator[None, None, None]
    ) -> Generator[None, None, None]:
        """Yield the arrivals, and record which device the workers could really use."""
        with closing(arrivals):
            for _ in islice(arrivals, 1):
                self._device = or_cpu(device)
                yield
            yield from arrivals

    def _stream(
        self, clip: Clip, source: SegmentSource | ClipError, wait: Callable[[], None]
    ) -> Iterator[TrackBatch]:
        if isinstance(source, ClipError):
            raise source
        try:
            with confined_to(clip.name):
                for batch in self._link(clip, source, wait):
                    for warning in batch.warnings:
                        log.warning("%s: %s", clip.name, warning)
                    yield batch
        finally:
            self.extracted += source.is_extracted
            self.cached += not source.is_extracted

    def _link(
        self, clip: Clip, source: SegmentSource, wait: Callable[[], None]
    ) -> Iterator[TrackBatch]:
        if source.segments.clip is clip:
            yield from self.finder.link(source.observations(self.finder, wait))
            return
        # The source covers the whole video, and only the minutes of this stretch are needed.
        start, end = clip.start or 0, math.inf if clip.end is None else clip.end
        seen = source.observations(self.finder, wait, source.first_with(start))
        for batch in self.finder.link(up_to(seen, end)):
            parts = (track.between(start, end) for track in batch.tracks)
            yield replace(batch, tracks=tuple(filter(None, parts)), began=max(start, batch.began))
        if batch.reached <= start:
            raise UnreadableClipError(clip.name, f"there is no frame after {start:g} s")


def _ready(clip: Clip) -> ClipFeatures:
    with confined_to(clip.name):
        clip.check_exists()
        return ClipFeatures(clip.name, read_features(clip), clip.digest())
