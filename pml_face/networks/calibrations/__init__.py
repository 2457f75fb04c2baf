"""A calibration for each set of published weights. pipelines/calibration.py writes the files."""

import json
from functools import cache
from pathlib import Path

from pml_face.identity import Calibration


def file_of(fingerprint: str) -> Path:
    """Return the path of the calibration file for the weights with this checksum."""
    return Path(__file__).with_name(f"{fingerprint[:16]}.json")


@cache
def shipped(fingerprint: str | None) -> Calibration | None:
    """Return the shipped calibration of the weights with this checksum, or None."""
    if not (fingerprint and fingerprint.isalnum() and file_of(fingerprint).is_file()):
        return None
    return Calibration.from_json(json.loads(file_of(fingerprint).read_bytes())["calibration"])
