"""The yardstick: OpenCV, then facenet-pytorch's MTCNN and FaceNet at their defaults, at 5 fps.

Usage: usual_recipe.py VIDEO WEIGHTS.
"""

import os
import sys
from itertools import takewhile
from pathlib import Path

import cv2
import torch
from facenet_pytorch import MTCNN, InceptionResnetV1

from pml_face.networks.checkpoint import read_checkpoint


def main(video: str, weights: str) -> None:
    # facenet-pytorch's own files are in a format that torch now opens only if told to trust it.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    detector, network = MTCNN(keep_all=True), InceptionResnetV1().eval()
    network.load_state_dict(read_checkpoint(Path(weights)), strict=False)
    capture = cv2.VideoCapture(video)
    stride = round(capture.get(cv2.CAP_PROP_FPS) / 5)
    with torch.no_grad():
        for number, (_, frame) in enumerate(
            takewhile(lambda got: got[0], iter(capture.read, None))
        ):
            if number % stride == 0:
                faces = detector(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
                if faces is not None:
                    network(faces)


if __name__ == "__main__":
    main(*sys.argv[1:])
