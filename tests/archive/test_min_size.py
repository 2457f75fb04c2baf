"""Asking an archive for large faces only."""

from dataclasses import replace

import numpy as np
from fastapi.testclient import TestClient

from pml_face.server import create_app
from tests.support.serving import TOKEN
from tests.support.tracks import add_video, made_up_track


def test_small_faces_are_left_out_in_python_the_command_and_the_app(made_up_archive, cli):
    archive, sizes = made_up_archive, {"Ann": 8 * [0.4], "Bob": 5 * [0.1] + 3 * [0.3]}
    tracks = [
        replace(made_up_track(row, 0, 8), boxes=np.array([[0, 0, 0.1, each] for each in heights]))
        for row, heights in zip(np.eye(128), sizes.values(), strict=False)
    ]
    add_video(archive, "a", tracks)
    for number, name in enumerate(sizes, start=1):
        archive.label(name, f"t{number}")

    def spans(**query):
        found = archive.timelines(min_size=0.2, **query)
        return [(e.person, e.start, e.end) for timeline in found for e in timeline.intervals]

    assert spans() == [("Ann", 0, 8), ("Bob", 5, 8)]
    assert spans(person=sizes, together=True) == [("Ann", 5, 8), ("Bob", 5, 8)]
    assert spans(person="Ann", without="Bob") == []
    rows = cli("export", archive.path, "--min-size", 0.2, "--json").json
    assert [(row["person"], row["start"], row["end"]) for row in rows] == spans()
    headers = {"Authorization": f"Bearer {TOKEN}"}
    client = TestClient(create_app(archive.path, TOKEN), "http://localhost", headers=headers)
    assert client.get("/api/moments?min_size=0.2").json() == rows
    assert "form=fcpxml&amp;min_size=0.35" in client.get("/moments?min_size=0.35").text
    assert "Bob" not in client.get("/api/export?form=fcpxml&min_size=0.35").text
    assert client.get("/moments?min_size=").is_success  # as the form sends it
    assert client.get("/api/moments?min_size=15").is_client_error
