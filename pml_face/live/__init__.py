"""Naming people while they are on screen."""

from pml_face.live.watcher import Event, watch

__all__ = ["Event", "watch"]
