"""Fit each published network's calibration on each show.

With --write, the fit on the drama, which is the larger, becomes the shipped file. Run
probability.py after that, to fit the weights that go with it.
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from shows import Scan, shows
from tables import publish

from pml_face import Recognizer
from pml_face.datasets import load_dataset
from pml_face.faces.self_calibration import calibrate, same_person_above
from pml_face.identity import Calibration, Strangers
from pml_face.networks.calibrations import file_of

NETWORKS = ("sface", "edgeface", "facenet")
_MARGIN = 1.05  # on the spread of strangers, as look-alikes are more common than its curve says


def from_photos(data: Path, network: str) -> Calibration:
    """The unrecognisable direction is from the shipped photos, and the strangers from `cfp`."""
    entries = load_dataset(data / "cfp/frontal")
    photos = {each.person: sorted(Path(each.clip.name).iterdir()) for each in entries}
    enrolled, others = list(photos)[::2], list(photos)[1::2]
    probes, prior = [photo for person in others for photo in photos[person][:3]], []
    for method in ("mean", "auto"):
        gallery = {person: photos[person][:1] for person in enrolled}
        recognizer = Recognizer.train(gallery, embedder=network, method=method)
        answers = recognizer.classify_many(probes, top=len(enrolled))
        z = np.arctanh([1 - each.distance for answer in answers for each in answer.candidates])
        prior += [round(float(z.mean()), 3), round(_MARGIN * float(z.std()), 3)]
    return replace(calibrate(recognizer.extractor.encoder.embed), strangers=Strangers(*prior))


def from_show(start: Calibration, scan: Scan) -> Calibration:
    """Midway between what the shipped photos and the show say of two people's cosines."""
    tracks, people = zip(*scan.tracks(), strict=True)
    means = start.directions(list(map(start.template, tracks)))
    others = (means @ means.T)[np.array(people)[:, None] != people]
    same_person = round((start.same_person + same_person_above(others)) / 2, 3)
    two_people = round((start.two_people + float(others.mean())) / 2, 3)
    return replace(start, same_person=same_person, two_people=two_people)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--write", action="store_true", help="update the docs and the files")
    given, rows = parser.parse_args(), []
    logging.disable(logging.WARNING)
    for network in NETWORKS:
        start = from_photos(given.data, network)
        scans = [Scan(show, embedder=network) for show in shows(given.data)]
        by_sitcom, fitted = (from_show(start, scan) for scan in scans)
        cosines = {"By the sitcom": by_sitcom.same_person, "By the drama": fitted.same_person}
        rows.append({"Network": f"`{network}`", **cosines})
        if given.write:
            record = {"network": network, "calibration": fitted.to_json()}
            path = file_of(scans[0].recognizer.extractor.fingerprints[network])
            path.write_text(json.dumps(record) + "\n", encoding="utf-8")
    publish("calibration", rows, given.write)


if __name__ == "__main__":
    main()
