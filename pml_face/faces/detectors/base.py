"""What every detector provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from pml_face.arrays import Image
from pml_face.faces.crops import Face
from pml_face.media import Frame
from pml_face.networks.device import Device

SMALLEST_FACE, _SMALLEST_SHARE = 20, 1 / 32
# Beyond HD, decoding costs far more than searching. So a finer search is nearly free there, and
# leaves no face on the edge of what a smaller copy of the film would show.
_SMALLEST_IN_HD, _SHARE_BEYOND_HD = 34, 1 / 48

#: Called with one batch of a video's frames after another, it gives each frame's faces.
Follower: TypeAlias = Callable[[Sequence[Frame]], list[list[Face]]]


@dataclass
class Detector(ABC):
    """Finds faces of `min_face` pixels and up: by default 20 in SD, 34 in 1080p and 45 in 4K.

    Making one is cheap, as its networks load at their first use. Threads may share it.
    """

    device: Device = field(default_factory=Device)
    min_face: int | None = None
    #: Where the user says the weights are.
    weights: str | None = None
    #: Whether landmarks had better be exact than steady, as for features that forgive no shift.
    is_exacting: bool = False

    #: A track counts as somebody if one of its detections has this score.
    sure: ClassVar[float]
    #: A detection with this score is worth embedding, and counts if it looks like somebody sure.
    clear: ClassVar[float]
    #: A detection with this score is the right way up. With None, no other way is tried.
    upright: ClassVar[float | None] = None
    has_weights: ClassVar[bool] = False

    @abstractmethod
    def detect(self, images: Sequence[Image], smallest: float | None = None) -> list[list[Face]]:
        """Each picture's faces, the surest first. `smallest` takes the place of `min_face`."""

    def refine(self, image: Image, face: Face) -> Face:
        """The same face placed more exactly, which is worth its cost before it is embedded."""
        return face

    def find_again(self, image: Image, face: Face) -> Face:
        """The face at or near a guess, with landmarks that show any lean."""
        return face

    def follower(self, is_slanted: bool = False) -> Follower | None:
        """A cheaper way through consecutive frames, if the detector has one.

        A frame that `is_slanted` lies at an angle within a larger picture.
        """
        return None

    def fingerprint(self) -> str | None:
        """A hash of the weights, for detectors that can have others."""
        return None

    def smallest_face(self, image: Image) -> float:
        side = min(image.shape[:2])
        usual = min(side * _SMALLEST_SHARE, max(_SMALLEST_IN_HD, side * _SHARE_BEYOND_HD))
        return self.min_face or max(SMALLEST_FACE, usual)
