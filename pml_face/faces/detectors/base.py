"""The interface that every face detector implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from pml_face.arrays import Image
from pml_face.faces.crops import Face, Located
from pml_face.media import Frame
from pml_face.networks.device import Device

SMALLEST_FACE, _SMALLEST_SHARE = 20, 1 / 32
# Beyond HD, decoding costs far more than searching. So a finer search is nearly free there, and
# leaves no face on the edge of what a smaller copy of the film would show.
_SMALLEST_IN_HD, _SHARE_BEYOND_HD = 34, 1 / 48

#: Called with one batch of a video's frames after another, it returns each frame's faces.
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
    #: Whether exact landmarks matter more than steady ones, as for shift-sensitive features.
    needs_exact_landmarks: bool = False

    #: A track counts as somebody if one of its detections has this score.
    sure: ClassVar[float]
    #: A detection with this score is worth embedding, and counts if it looks like somebody sure.
    clear: ClassVar[float]
    #: A detection with this score is the right way up. With None, no other way is tried.
    upright: ClassVar[float | None] = None
    #: Whether `detect` searches down to the size that it is given, and no further.
    takes_a_size: ClassVar[bool] = True
    has_weights: ClassVar[bool] = False
    #: Whether `--device auto` may give it a GPU.
    gains_from_a_gpu: ClassVar[bool] = False

    @abstractmethod
    def detect(self, images: Sequence[Image], smallest: float | None = None) -> list[list[Face]]:
        """Return each image's faces, highest score first. `smallest` overrides `min_face`."""

    def refine(self, located: Sequence[Located]) -> list[Face]:
        """Return each face with a more exact box and landmarks, as is worthwhile to embed it."""
        return [face for _, face in located]

    def find_again(self, located: Sequence[Located]) -> list[Face]:
        """Detect the face at or near each guess again, with landmarks that show its roll.

        Where there is none, the guess is returned.
        """
        return [face for _, face in located]

    def follower(self, is_slanted: bool = False) -> Follower | None:
        """Return a stateful function that is cheaper on consecutive frames, or None.

        `is_slanted` says that each frame is rotated within a larger image.
        """
        return None

    def fingerprint(self) -> str | None:
        """Return a checksum of the weights, or None if the detector's weights are fixed."""
        return None

    def smallest_face(self, image: Image) -> float:
        """Return the size in pixels of the smallest face to search this image for."""
        side = min(image.shape[:2])
        usual = min(side * _SMALLEST_SHARE, max(_SMALLEST_IN_HD, side * _SHARE_BEYOND_HD))
        return self.min_face or max(SMALLEST_FACE, usual)
