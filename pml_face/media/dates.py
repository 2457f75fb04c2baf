"""Reading of the capture date of a photo or a video, in ISO 8601 and local time where known."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any

from pml_face.media.xmp import packet
from pml_face.media.xmp.packet import Node

_DATE = re.compile(r"(\d{4})(?:[-:](\d\d)(?:[-:](\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?))?)?)?(?!\d)")
_UNSET_CLOCKS = ("1904-01-01T00:00", "1970-01-01T00:00")
_LOCAL_VIDEO_DATES = ("com.apple.quicktime.creationdate", "date_recorded", "date")
_LONGEST_TAKEOUT_NAME = 46  # characters before the number of a duplicate, and `.json`
_LARGEST_TAKEOUT_FILE = 1_000_000  # bytes


def iso_date(text: str) -> str | None:
    """Convert an EXIF, XMP or FFmpeg date to ISO 8601 without a zone, or None if it is invalid."""
    if not (found := _DATE.match(text.strip())):
        return None
    year, month, day, clock = found.groups()
    try:
        datetime.fromisoformat(f"{year}-{month or '01'}-{day or '01'}T{clock or '00:00'}")
    except ValueError:
        return None
    date = "-".join(filter(None, (year, month, day))) + (f"T{clock}" if clock else "")
    return None if date.startswith(_UNSET_CLOCKS) else date


def first_date(texts: Iterable[str | None]) -> str | None:
    """Return the first valid date among the texts, in ISO 8601."""
    return next(filter(None, map(iso_date, filter(None, texts))), None)


def in_xmp(packets: Iterable[Node]) -> str | None:
    """Return when the picture was taken."""
    names = ("exif:DateTimeOriginal", "photoshop:DateCreated")
    return first_date(packet.text(each, name) for each in packets for name in names)


def file_made(packets: Iterable[Node]) -> str | None:
    """Return when the file was made, which for a scan or an export is not when it was filmed."""
    return first_date(packet.text(each, "xmp:CreateDate") for each in packets)


def in_container(tags: Mapping[str, str]) -> str | None:
    """Return the date in a video's tags, whose keys are in lower case."""
    # FFmpeg joins the values of a tag that a file has twice, or in older versions keeps the last.
    tags = {key: text.rpartition(";")[2] for key, text in tags.items()}
    dates = [*(tags.get(key, "") for key in _LOCAL_VIDEO_DATES), _creation_time(tags)]
    return first_date(sorted(dates, key=lambda date: len(date) < len("2019-07-04")))


def takeout_file(path: Path) -> Path | None:
    """Return the path of an item's Google Takeout JSON file, whose name may be truncated."""
    parts = re.fullmatch(r"(?s)(.*?)(?:-edited)?(\(\d+\))?", path.stem)
    assert parts
    for name, number in dict.fromkeys([(path.name, ""), (parts[1] + path.suffix, parts[2] or "")]):
        for whole in (f"{name}.supplemental-metadata", name):
            for stem in dict.fromkeys([whole, whole[:_LONGEST_TAKEOUT_NAME]]):
                if found := _json_for(path.with_name(name), stem, number):
                    return found
    return None


def _json_for(item: Path, stem: str, number: str) -> Path | None:
    """Find an item's JSON file. Items can share a truncated name, so then its title decides."""
    if stem.startswith(item.name):
        numbers: Iterable[str] = [number]
    else:
        numbers = chain([""], (f"({n})" for n in count(1)))
    for file in takewhile(os.path.isfile, (item.with_name(f"{stem}{n}.json") for n in numbers)):
        title = str(_read_json(file).get("title"))
        # The item's own name may have been cut too.
        if stem.startswith(item.name) or title.startswith(item.stem):
            return file
    return None


def _read_json(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        if file.stat().st_size <= _LARGEST_TAKEOUT_FILE:
            return dict(json.loads(file.read_bytes()))
    return {}


def with_takeout(own: str | None, path: Path) -> str | None:
    """Return Takeout's date if the item has none or Google Photos corrected it, and else `own`."""
    with suppress(OSError, ValueError, LookupError, TypeError, OverflowError):
        if file := takeout_file(path):
            stamp = int(_read_json(file)["photoTakenTime"]["timestamp"])
            taken = datetime.fromtimestamp(stamp)  # it is in UTC, and says nothing of the place
            is_exact = own is not None and "T" in own
            if is_exact and abs(taken - datetime.fromisoformat(own or "")) < timedelta(days=1):
                return own
            return taken.isoformat() if stamp else own
    return own


def _creation_time(tags: Mapping[str, str]) -> str:
    """Return the `creation_time` tag, converted to local time if a phone wrote it.

    Phones write UTC. Many cameras write local time and mark it as UTC, so theirs is left unchanged.
    """
    written = tags.get("creation_time", "")
    offset = next((text for key, text in tags.items() if key.endswith("utc_offset")), None)
    if iso_date(written) and (offset or "com.android.version" in tags):
        with suppress(ValueError, OverflowError):
            zone = datetime.strptime(offset.strip(), "%z").tzinfo if offset else None
            return datetime.fromisoformat(written).astimezone(zone).isoformat()
    return written
