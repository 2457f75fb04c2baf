"""The peer: InsightFace at its defaults, with SCRFD and EdgeFace, frame by frame at 5 fps.

It runs in a Python of its own, as InsightFace needs the OpenCV build that clashes with ours.

ROOT/models/peer holds the two ONNX files. Each face is printed as a line of JSON. With --photos,
a folder PERSON/PHOTO, it has the cosine to the mean of each person's photos.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import cv2
import numpy as np


def sampled_frames(video: str, is_every_frame: bool) -> Iterator[tuple[float, float, Any]]:
    if video.endswith(".jpg"):
        yield 0, 0, cv2.imread(video)
        return
    capture, number = cv2.VideoCapture(video), 0
    rate = capture.get(cv2.CAP_PROP_FPS)
    step = 1 if is_every_frame else round(rate / 5)
    while capture.grab():
        if number % step == 0:
            yield number / rate, (number + step) / rate, capture.retrieve()[1]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--every-frame", action="store_true")
    given = parser.parse_intermixed_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from insightface.app import FaceAnalysis

    with redirect_stdout(sys.stderr):
        analysis = FaceAnalysis(name="peer", root=given.root, providers=["CPUExecutionProvider"])
        # A frame of 640 by 360 needs no square.
        analysis.prepare(ctx_id=-1, **{"det_size": (640, 384)} if given.every_frame else {})
    gallery = mean_faces(analysis, given.photos) if given.photos else {}
    for video in given.videos:
        for time, until, frame in sampled_frames(video, given.every_frame):
            for face in analysis.get(frame):
                box = (face.bbox / np.tile(frame.shape[1::-1], 2)).tolist()
                cosines = {name: float(m @ face.normed_embedding) for name, m in gallery.items()}
                print(
                    json.dumps(dict(video=video, time=time, until=until, box=box, cosines=cosines))
                )


if __name__ == "__main__":
    main()
