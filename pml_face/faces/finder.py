"""From a clip to its tracks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pml_face.errors import UnreadableClipError, confined_to
from pml_face.faces.detector import Detector
from pml_face.faces.device import Device
from pml_face.faces.encoder import Encoder
from pml_face.faces.track import TrackBatch
from pml_face.faces.tracker import Tracker
from pml_face.media import Clip, read_frames
from pml_face.settings import Extraction

_MOST_WARNINGS = 3


@dataclass(frozen=True)
class FaceFinder:
    """Holds the networks, which load when the first clip needs them."""

    settings: Extraction
    encoder: Encoder
    device: Device
    cropped: bool = False

    @cached_property
    def detector(self) -> Detector | None:
        return None if self.cropped else Detector(self.device, self.settings.min_face)

    def tracks(self, clip: Clip) -> Iterator[TrackBatch]:
        """Stream a clip's tracks as they close. The last batch tells of any damage."""
        warnings: list[str] = []
        frames = read_frames(clip, self.settings.fps, warnings.append)
        try:
            with confined_to(clip.name):
                for batch in Tracker(self.detector, self.encoder).follow(frames):
                    yield batch
        except UnreadableClipError as error:
            reason = "; ".join([error.reason, *warnings[:1]])
            raise UnreadableClipError(clip.name, reason) from error
        yield replace(
            batch, tracks=(), settled=batch.reached, warnings=tuple(warnings[:_MOST_WARNINGS])
        )
