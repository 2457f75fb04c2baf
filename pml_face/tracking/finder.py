"""The `FaceFinder`, which detects, embeds and tracks the faces of a clip."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from pml_face.errors import UnreadableClipError, UsageError, confined_to
from pml_face.faces.detectors import DETECTORS, Detector
from pml_face.faces.encoder import Encoder
from pml_face.faces.search import LIVE_VIDEO, SAMPLED_VIDEO, STILLS
from pml_face.faces.track import Track, TrackBatch
from pml_face.media import Clip, Frame, read_frames
from pml_face.networks.device import Device
from pml_face.settings import Extraction, not_one_of
from pml_face.tracking.linker import Evidence, Linker
from pml_face.tracking.observation import Observation
from pml_face.tracking.observer import Observer
from pml_face.tracking.segments import Segments


@dataclass(frozen=True)
class FaceFinder:
    """Detects, embeds and tracks faces, with networks that load at their first use.

    `detector` is None for input that is cropped to the face already.
    """

    settings: Extraction
    encoder: Encoder
    device: Device
    detector: Detector | None

    @property
    def gains_from_a_gpu(self) -> bool:
        """Whether a long job is faster with these networks on a GPU."""
        embedders_gain = all(each.gains_from_a_gpu for each in self.encoder.embedders.values())
        return embedders_gain and (self.detector is None or self.detector.gains_from_a_gpu)

    def fingerprints(self) -> dict[str, str]:
        """Return the checksum of each network's weights, by name."""
        digest = self.detector and self.detector.fingerprint()
        return self.encoder.fingerprints() | ({self.settings.detector: digest} if digest else {})

    def observe(self, clip: Clip, first: int = 0, stop: int | None = None) -> Iterator[Observation]:
        """Yield the faces and embeddings of each sampled frame, in segments `first` to `stop`.

        `stop` is exclusive. This is the costly stage, whose results are cached.
        """
        segments, warnings = Segments(clip, self.settings.fps), list[str]()
        observer = Observer(self.detector, self.encoder, self.device)
        gpu = self.device.index if self.device.decodes else None
        read = read_frames(segments.onward(first), segments.fps, warnings.append, gpu)
        try:
            with confined_to(clip.name), closing(read):
                preset = STILLS if clip.is_stills else SAMPLED_VIDEO
                frames = takewhile(lambda f: stop is None or segments.at(f.time) < stop, read)
                for observation in observer.observe(frames, segments.at, preset):
                    observation.warnings += tuple(warnings)
                    yield observation
        except UnreadableClipError as error:
            reason = "; ".join([error.reason, *warnings[:1]])
            raise UnreadableClipError(clip.name, reason) from error

    def follow(self, frames: Iterator[Frame]) -> Iterator[tuple[float, list[Track]]]:
        """Yield each live frame's time, and the convincing tracks that are open then."""
        observer = Observer(self.detector, self.encoder, self.device)
        segments = Segments(Clip(frames), self.settings.fps)
        linker = Linker(Evidence.of(self.encoder, self.detector))
        observations = observer.observe(frames, segments.at, LIVE_VIDEO)
        for batch in linker.link(observations):
            so_far = replace(batch, tracks=linker.open_tracks(), began=-math.inf)
            yield batch.reached, so_far.convincing(is_stills=False)

    def warm_up(self) -> None:
        """Load the networks now."""
        blank = np.zeros((160, 160, 3), np.uint8)
        if self.detector:
            self.detector.detect([blank])
        self.encoder.encode([self.encoder.sample(blank, None)], in_video=True)

    def link(self, observations: Iterable[Observation]) -> Iterator[TrackBatch]:
        """Join a whole clip's observations into tracks, which is the cheap stage."""
        return Linker(Evidence.of(self.encoder, self.detector)).link(observations)


def make_detector(settings: Extraction, device: Device, weights: str | None = None) -> Detector:
    """Build the detector that `settings.detector` names."""
    if settings.detector not in DETECTORS:
        raise UsageError(not_one_of("detector", settings.detector, list(DETECTORS)))
    return DETECTORS[settings.detector](device, settings.min_face, weights)
