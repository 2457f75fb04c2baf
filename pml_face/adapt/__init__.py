"""Self-supervised fine-tuning of DINOv2 on face tracks, which needs the `dino` extra."""

from pml_face.adapt.run import Adapted, adapt

__all__ = ["Adapted", "adapt"]
