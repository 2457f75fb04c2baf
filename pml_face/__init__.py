"""Recognise people in video with Projection Metric Learning."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pml_face.archive import Archive
    from pml_face.errors import PmlFaceError
    from pml_face.media import Clip
    from pml_face.people import Recognizer
    from pml_face.stores import open_people

__all__ = ["Archive", "Clip", "PmlFaceError", "Recognizer", "open_people"]

# Both libraries report their use unless told otherwise before they load. Workers import this too.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# Imported on first use, so that `pml-face --help` does not wait for NumPy.
_HOMES = {
    "Archive": "archive",
    "Clip": "media",
    "PmlFaceError": "errors",
    "Recognizer": "people",
    "open_people": "stores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
