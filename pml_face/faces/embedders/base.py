"""What every embedder provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pml_face.arrays import Features, Image
from pml_face.faces.crops import Face
from pml_face.networks.device import Device
from pml_face.settings import Extraction


@dataclass(frozen=True)
class Strangers:
    """The mean and spread of the cosine between a stranger and one photo, with a margin.

    The first pair is for plain features, and the second for the space that `auto` learns with
    views. They are the prior of the threshold; see docs/threshold.md.
    """

    mean: float
    spread: float
    learned_mean: float
    learned_spread: float


@dataclass
class Embedder(ABC):
    """Turns faces into features. Making one is cheap: weights load at the first `embed`."""

    settings: Extraction
    device: Device
    #: Where the user says the weights are.
    weights: str | None = None

    #: Two faces in video whose features have at least this cosine are taken for one person.
    same_person: ClassVar[float]
    #: Whether that cosine also holds between photos taken on different occasions.
    knows_faces: ClassVar[bool] = False
    #: The cosine that two people would have if their faces had no quality at all.
    poor_bias: ClassVar[float] = 1.0
    #: How strangers compare, if that has been measured.
    strangers: ClassVar[Strangers | None] = None
    #: Faces narrower than this many pixels are averaged with their mirror image.
    mirror_below: ClassVar[float] = 0
    has_weights: ClassVar[bool] = False
    #: The environment variable that names the weights when the user does not.
    weights_variable: ClassVar[str | None] = None

    @abstractmethod
    def crop(self, image: Image, face: Face | None) -> Image:
        """What `embed` needs of a frame. With no face, the image is a crop already."""

    @abstractmethod
    def embed(self, crops: list[Image]) -> Features:
        """One row for each crop, of any length."""

    def fingerprint(self) -> str | None:
        """A hash of the weights, for embedders that have any."""
        return None
