"""Live recognition of people in a camera's or a stream's video."""

from pml_face.live.watcher import Event, watch

__all__ = ["Event", "watch"]
