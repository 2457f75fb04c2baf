"""Conversion of face tracks into named intervals, or into clusters by person."""

from pml_face.people.stored_video import Line
from pml_face.timeline.clusters import Appearance, Clustering, cluster
from pml_face.timeline.intervals import Interval
from pml_face.timeline.scan import Timeline, scan, scan_videos
from pml_face.timeline.tracks import Tracked, track, write_tracks

__all__ = [
    "Appearance",
    "Clustering",
    "Interval",
    "Line",
    "Timeline",
    "Tracked",
    "cluster",
    "scan",
    "scan_videos",
    "track",
    "write_tracks",
]
