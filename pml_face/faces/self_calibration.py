"""Calibrating unknown weights on the photos that ship here, and on degraded copies of them."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from pml_face.arrays import Features, Floats, Image, unit_rows
from pml_face.faces.crops import Face, thumbnail
from pml_face.faces.views import Portrait, make_view
from pml_face.files.storage import cache_subfolder, replacing
from pml_face.identity import Calibration, Strangers
from pml_face.media.pictures import read_picture, resize
from pml_face.networks.runtime import networks_folder

log = logging.getLogger(__name__)

Embed = Callable[[Sequence[tuple[Image, Face | None]]], Features]

PHOTOS = Path(__file__).with_name("photos")
#: One person's cosine lies so many of two people's deviations above their mean. Fewer finds more
#: of each person, and then merges look-alikes; pipelines/calibration.py shows both.
DEVIATIONS = 5.0
# Where the face is in those photos, on average: its box's corners, and its landmarks.
_POINTS = np.array([[9, 19], [81, 110], [27, 54], [61, 54], [44, 72], [30, 87], [58, 87]], float)
_SKIN, _SIDE = np.array([1, 0.68, 0.55]), 112
# Of an unrecognisable copy: its side in pixels, and how far it is turned, and moved off its place.
_DEGRADATIONS = ((8, 20, 0.15), (12, 30, 0.25))


@cache
def photos(person: str) -> list[Image]:
    """Return the ten shipped photos of a person."""
    return np.hsplit(read_picture(PHOTOS / f"{person}.jpg"), 10)


def calibrated_once(name: str, embed: Embed) -> Calibration:
    """Return the cached calibration of an embedder, computing it if there is none.

    The cache key is `name`, which must change whenever the embeddings do.
    """
    path = networks_folder() / f"{name}.calibration.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        return Calibration.from_json(json.loads(path.read_bytes()))
    log.info("Calibrating these %s weights (once)", name.split("-")[0])
    found = calibrate(embed)
    with suppress(OSError):
        cache_subfolder(path.parent.name)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(found.to_json()), encoding="utf-8")
    return found


def calibrate(embed: Embed) -> Calibration:
    """Estimate an embedder's thresholds and impostor statistics from the shipped photos."""
    people = sorted(each.stem for each in PHOTOS.glob("*.jpg"))
    shown = [photo for person in people for photo in photos(person)[::3]]
    owners = np.arange(len(shown)) * len(people) // len(shown)
    face, random = Face(_POINTS[:2].ravel(), _POINTS[2:], 1.0), np.random.default_rng(0)
    portraits = (Portrait.of(thumbnail(photo, face), _POINTS) for photo in shown)
    sharp = embed([(photo, face) for photo in shown])
    poor = embed([make_view(portrait, number) for number, portrait in enumerate(portraits)])
    degraded = embed(
        [(_unrecognisable(p, *_DEGRADATIONS[n % 2], random), None) for n, p in enumerate(shown)]
    )
    nobody = unit_rows(degraded.mean(axis=0))
    poor = unit_rows(poor - np.outer(poor @ nobody, nobody))
    clear, worn = ((each @ each.T)[owners[:, None] != owners] for each in (sharp, poor))
    mean, spread = float(clear.mean()), float(clear.std())
    two_people = max(mean, float(worn.mean()))
    return Calibration(
        same_person=same_person_above(clear - mean + two_people),
        knows_faces=True,
        poor_bias=round(min(1.0, 1.5 * float(np.sum(degraded.mean(axis=0) ** 2))), 3),
        two_people=round(two_people, 3),
        strangers=Strangers(*(round(each, 3) for each in (mean, spread, 0.6 * mean, spread))),
        unrecognisable=tuple(nobody.astype(float).round(4).tolist()),
    )


def same_person_above(strangers: Floats) -> float:
    """Return the same-person threshold, given cosine similarities between different people.

    It is computed on Fisher's scale, which keeps it below 1.
    """
    return round(float(np.tanh(strangers.mean() + DEVIATIONS * strangers.std())), 3)


def _unrecognisable(
    photo: Image, side: int, turn: float, shift: float, random: np.random.Generator
) -> Image:
    """Return a copy of a photo that is too small and misaligned to be recognised."""
    move = cv2.getRotationMatrix2D((_SIDE / 2, _SIDE / 2), random.normal(0, turn), 1)
    move = move + np.pad(random.normal(0, shift * _SIDE, (2, 1)), [(0, 0), (2, 0)])
    head = resize(photo[10:102], _SIDE, _SIDE)
    head = cv2.warpAffine(head, move, (_SIDE, _SIDE), borderMode=cv2.BORDER_REPLICATE)
    small = resize((head * _SKIN * random.uniform(0.6, 1)).astype(np.uint8), side, side)
    return cv2.resize(small, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)
