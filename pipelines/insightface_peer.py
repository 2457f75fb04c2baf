"""The peer: InsightFace at its defaults, with SCRFD and EdgeFace, frame by frame at 5 fps.

It runs in a Python of its own, as InsightFace needs the OpenCV build that clashes with ours.

    insightface_peer.py ROOT VIDEO [PHOTOS]

ROOT/models/peer holds the two ONNX files. Each face is printed as a line of JSON. With PHOTOS, a
folder PERSON/PHOTO, it has the nearest person and the cosine to the mean of their photos.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import cv2
import numpy as np


def sampled_frames(video: str) -> Iterator[tuple[float, Any]]:
    capture, number = cv2.VideoCapture(video), 0
    rate = capture.get(cv2.CAP_PROP_FPS)
    while capture.grab():
        if number % round(rate / 5) == 0:
            yield number / rate, capture.retrieve()[1]
        number += 1


def mean_faces(analysis: Any, photos: Path) -> dict[str, Any]:
    """From the largest face of each photo."""
    means = {}
    for person in sorted(photos.iterdir()):
        found = filter(None, (analysis.get(cv2.imread(str(each))) for each in person.iterdir()))
        largest = [max(faces, key=lambda f: np.prod(f.bbox[2:] - f.bbox[:2])) for faces in found]
        total = np.sum([face.normed_embedding for face in largest], axis=0)
        means[person.name] = total / np.linalg.norm(total)
    return means


def main(root: str, video: str, photos: str | None = None) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from insightface.app import FaceAnalysis

    with redirect_stdout(sys.stderr):
        analysis = FaceAnalysis(name="peer", root=root, providers=["CPUExecutionProvider"])
        analysis.prepare(ctx_id=-1)
    gallery = mean_faces(analysis, Path(photos)) if photos else {}
    for time, frame in sampled_frames(video):
        for face in analysis.get(frame):
            cosines = {name: float(mean @ face.normed_embedding) for name, mean in gallery.items()}
            nearest = max(cosines, key=cosines.__getitem__, default=None)
            box = (face.bbox / np.tile(frame.shape[1::-1], 2)).tolist()
            row = {
                "time": time,
                "box": box,
                "nearest": nearest,
                "cosine": cosines.get(nearest or ""),
            }
            print(json.dumps(row))


if __name__ == "__main__":
    main(*sys.argv[1:])
