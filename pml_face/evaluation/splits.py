"""Splits of a data set into gallery and probes, drawn at random or kept in a CSV file."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pml_face.errors import DataError, NoFaceError
from pml_face.extraction import Example
from pml_face.files.outputs import OutputKind
from pml_face.files.table import fill_table, read_table
from pml_face.names import printable
from pml_face.settings import Protocol

_COLUMNS = ["split", "role", "person", "clip"]
SPLITS = OutputKind("a table of splits")


@dataclass(frozen=True)
class Split:
    """One division into gallery and probes, as indices into the examples.

    A probe whose person has no gallery clip is a stranger.
    """

    gallery: tuple[int, ...]
    probes: tuple[int, ...]


def is_probe(example: Example) -> bool:
    """Return whether an example can be a probe.

    A clip with no face is a probe that fails. An unreadable one is skipped.
    """
    return example.is_usable or isinstance(example.outcome, NoFaceError)


def random_splits(examples: Sequence[Example], protocol: Protocol, seed: int) -> list[Split]:
    """Return splits in which each person's gallery clips are drawn at random.

    No session is in both the gallery and the probes.
    """
    positions = defaultdict(list)
    for position, example in enumerate(examples):
        if is_probe(example):
            positions[example.entry.person].append(position)
    people = sorted(
        name for name, own in positions.items() if any(examples[i].is_usable for i in own)
    )
    left_out = max(1, round(protocol.strangers * len(people))) if protocol.strangers else 0
    if len(people) - left_out < 2:
        enrolled = max(0, len(people) - left_out)
        raise DataError(f"a gallery needs at least two people with a usable clip, not {enrolled}")

    splits = []
    for number in range(protocol.splits):
        random = np.random.default_rng([seed, number])
        strangers = set(random.permutation(len(people))[:left_out].tolist())
        gallery, probes = list[int](), list[int]()
        for index, name in enumerate(people):
            own = random.permutation(positions[name]).tolist()
            taken = [] if index in strangers else _draw(examples, own, protocol.gallery_clips)
            sessions = {_session(examples, i) for i in taken}
            spare = [i for i in own if _session(examples, i) not in sessions]
            gallery += taken
            probes += spare[: protocol.probe_clips]
        splits.append(Split(tuple(sorted(gallery)), tuple(sorted(probes))))
    return splits


def _draw(examples: Sequence[Example], shuffled: list[int], count: int) -> list[int]:
    """Return up to `count` usable clips for the gallery, taken session by session.

    If sessions are named, the last one is left for the probes.
    """
    sessions = defaultdict(list)
    for position in shuffled:
        if examples[position].is_usable:
            sessions[_session(examples, position)].append(position)
    if len(sessions) > 1 and any(examples[position].entry.session for position in shuffled):
        sessions.popitem()
    return [position for own in sessions.values() for position in own][:count]


def _session(examples: Sequence[Example], position: int) -> str | int:
    return examples[position].entry.session or position


def save_splits(
    path: str | Path, splits: Sequence[Split], examples: Sequence[Example], root: Path, force: bool
) -> None:
    """Write splits to a CSV file.

    Clips are named relative to the data set, so the file can be moved with it.
    """
    rows = (
        (number, role, examples[position].entry.person, relative_name(examples[position], root))
        for number, split in enumerate(splits, start=1)
        for role, positions in (("gallery", split.gallery), ("probe", split.probes))
        for position in positions
    )
    with SPLITS.writing(path, force) as scratch:
        fill_table(scratch, _COLUMNS, rows)


def load_splits(path: str | Path, examples: Sequence[Example], root: Path) -> list[Split]:
    """Read splits from a CSV file, as `save_splits` writes it."""
    known = defaultdict(list)
    for position, example in enumerate(examples):
        known[example.entry.person, relative_name(example, root)].append(position)
    roles: dict[str, dict[int, str]] = defaultdict(dict)
    for row in read_table(Path(path), _COLUMNS):
        person, clip, role = (
            row.name("person"),
            _spelling(row.text("clip")),
            row.text("role").lower(),
        )
        if role not in ("gallery", "probe"):
            raise row.error(f"role is {role!r}, not gallery or probe")
        if (person, clip) not in known:
            raise row.error(f"the data set has no clip {clip} of {person}")
        placed = roles[row.text("split")]
        if not (free := [position for position in known[person, clip] if position not in placed]):
            raise row.error(f"{clip} is in split {row.text('split')} twice")
        placed[free[0]] = role
    return [
        Split(
            tuple(i for i in sorted(placed) if placed[i] == "gallery" and examples[i].is_usable),
            tuple(i for i in sorted(placed) if placed[i] == "probe" and is_probe(examples[i])),
        )
        for placed in roles.values()
    ]


def relative_name(example: Example, root: Path) -> str:
    """Return a clip's name within its data set, which stays the same when that is moved."""
    clip = example.entry.clip
    if clip.path and clip.path.is_relative_to(root):
        clip = replace(clip, source=clip.path.relative_to(root))
    return _spelling(clip.name)


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", printable(name).replace("\\", "/"))
