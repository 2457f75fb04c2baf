"""The interface that every face embedder implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pml_face.arrays import Features, Image
from pml_face.faces.crops import Face
from pml_face.identity import Calibration
from pml_face.networks.device import Device
from pml_face.settings import Extraction


@dataclass
class Embedder(ABC):
    """Turns faces into embeddings.

    Making one is cheap, as its weights load at the first `embed`.
    """

    settings: Extraction
    device: Device
    #: Where the user says the weights are.
    weights: str | None = None

    #: What is assumed of its features, until its weights have a calibration of their own.
    assumed: ClassVar[Calibration]
    #: Faces narrower than this many pixels are averaged with their mirror image.
    mirror_below: ClassVar[float] = 0
    has_weights: ClassVar[bool] = False
    #: Whether `--device auto` may give it a GPU.
    gains_from_a_gpu: ClassVar[bool] = False
    #: The environment variable that names the weights when the user does not.
    weights_variable: ClassVar[str | None] = None

    @abstractmethod
    def crop(self, image: Image, face: Face | None) -> Image:
        """Return the crop that `embed` takes. With no face, the image is a crop already."""

    @abstractmethod
    def embed(self, crops: list[Image]) -> Features:
        """Return one embedding for each crop, as rows that need not be normalised."""

    def fingerprint(self) -> str | None:
        """Return a checksum of the weights, or None if the embedder has none."""
        return None
