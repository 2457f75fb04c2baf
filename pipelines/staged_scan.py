"""A scan with a stopwatch on each stage. Usage: staged_scan.py MODEL VIDEO."""

import json
import sys

from stopwatch import Stopwatch

from pml_face import Recognizer
from pml_face.faces import Encoder
from pml_face.faces.detector import Detector
from pml_face.media import clip
from pml_face.timeline import scan


def main(model: str, video: str) -> None:
    watch = Stopwatch()
    for stage, owner, method in (
        ("Search", Detector, "search"),
        ("Follow", Detector, "confirm"),
        ("Embed", Encoder, "encode"),
    ):
        setattr(owner, method, watch.timed(stage, getattr(owner, method)))
    vars(clip)["next"] = watch.timed("Decode", next)  # what the decoder's thread calls
    list(scan(Recognizer.load(model, cache=False), video))
    print(json.dumps(watch.seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
