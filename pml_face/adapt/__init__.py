"""Continuing DINOv2's self-supervised training on face tracks. Needs the `dino` extra."""

from pml_face.adapt.run import Adapted, adapt

__all__ = ["Adapted", "adapt"]
