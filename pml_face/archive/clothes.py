"""Storing the clothes cue of a video's tracks, so that they can be grouped again later."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pml_face.archive.sql import AMONG, Connection, among, decoding, plausible
from pml_face.faces import Track
from pml_face.identity import Cue, TrackTable, by_group
from pml_face.identity.track_table import CLOTHES


def store(db: Connection, numbers: Mapping[Track, int], scenes: Mapping[Track, int]) -> None:
    """Store the clothes of the tracks that have an id and a scene. A scene takes its least id."""
    tracks = [track for track in scenes if track in numbers]
    for own in by_group(tracks, map(scenes.__getitem__, tracks)).values():
        scene = min(map(numbers.__getitem__, own))
        rows = ((numbers[track], scene, track.clothes.astype("<f2").tobytes()) for track in own)
        db.executemany("INSERT INTO clothes VALUES (?, ?, ?)", rows)


@decoding()
def with_clothes(db: Connection, tracks: TrackTable) -> TrackTable:
    """Return these stored tracks with their scenes and their clothes, where those are known."""
    found = db.execute(f"SELECT * FROM clothes WHERE track {AMONG}", (among(tracks.ids),))
    known = {track: (scene, colours) for track, scene, colours in found}
    rows = [known.get(track, (track, b"")) for track in tracks.ids]
    cue = Cue.of([plausible(np.frombuffer(colours, "<f2").astype("f4")) for _, colours in rows])
    return replace(tracks, scenes=[scene for scene, _ in rows], cues={CLOTHES: cue})
