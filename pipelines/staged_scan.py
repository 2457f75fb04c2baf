"""A scan with a stopwatch on each stage's CPU time. Usage: staged_scan.py MODEL VIDEO."""

import json
import sys
import time

from stopwatch import Stopwatch

from pml_face import Recognizer
from pml_face.faces.search import FaceSearch
from pml_face.media import clip
from pml_face.timeline import scan
from pml_face.tracking.observer import Observer


def main(model: str, video: str) -> None:
    watch = Stopwatch()
    for stage, owner, method in (("Detect", FaceSearch, "_upright"), ("Embed", Observer, "_embed")):
        setattr(owner, method, watch.timed(stage, getattr(owner, method)))
    vars(clip)["next"] = watch.timed("Decode", next)  # what the decoder's thread calls
    list(scan(Recognizer.load(model, cache=False), video))
    print(json.dumps(watch.seconds | {"Other": time.process_time() - sum(watch.seconds.values())}))


if __name__ == "__main__":
    main(*sys.argv[1:])
