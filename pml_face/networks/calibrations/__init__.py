"""A calibration for each set of published weights. pipelines/calibration.py writes the files."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from pml_face.identity import Calibration
from pml_face.identity.probability import MatchModel


def file_of(fingerprint: str) -> Path:
    """Return the path of the calibration file for the weights with this checksum."""
    return Path(__file__).with_name(f"{fingerprint[:16]}.json")


@cache
def shipped(fingerprint: str | None) -> Calibration | None:
    """Return the shipped calibration of the weights with this checksum, or None."""
    if not (fingerprint and fingerprint.isalnum() and file_of(fingerprint).is_file()):
        return None
    record = json.loads(file_of(fingerprint).read_bytes())
    fitted = MatchModel.from_json(record["probability"]) if "probability" in record else None
    return replace(Calibration.from_json(record["calibration"]), fitted=fitted)
