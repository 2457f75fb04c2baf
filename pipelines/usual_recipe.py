"""The yardstick: OpenCV, then facenet-pytorch's MTCNN and FaceNet at their defaults, at 5 fps.

Usage: usual_recipe.py VIDEO WEIGHTS. Prints the seconds spent in each stage, as JSON.
"""

import json
import os
import sys
from itertools import takewhile
from pathlib import Path

import cv2
import torch
from facenet_pytorch import MTCNN, InceptionResnetV1
from stopwatch import Stopwatch

from pml_face.faces.checkpoint import read_checkpoint


def main(video: str, weights: str) -> None:
    # facenet-pytorch's own files are in a format that torch now opens only if told to trust it.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    detector, network = MTCNN(keep_all=True), InceptionResnetV1().eval()
    network.load_state_dict(read_checkpoint(Path(weights)), strict=False)
    capture, watch = cv2.VideoCapture(video), Stopwatch()
    read, detect = watch.timed("Decode", capture.read), watch.timed("Search", detector)
    embed = watch.timed("Embed", network)
    stride = round(capture.get(cv2.CAP_PROP_FPS) / 5)
    with torch.no_grad():
        for number, (_, frame) in enumerate(takewhile(lambda got: got[0], iter(read, None))):
            if number % stride == 0:
                faces = detect(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
                if faces is not None:
                    embed(faces)
    print(json.dumps(watch.seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
