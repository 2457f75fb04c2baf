"""DINOv2's class token."""

from pml_face.faces.embedders.base import Embedder


class Dinov2(Embedder):
    pass
