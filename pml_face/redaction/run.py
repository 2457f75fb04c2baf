"""The redaction pipeline: name the tracks, detect faces in every frame, and write the copies."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pml_face import progress
from pml_face.errors import ClipError, OutputError, UsageError, confined_to
from pml_face.identity.policy import REDACTION
from pml_face.media import Clip
from pml_face.networks.device import device_for
from pml_face.people import People
from pml_face.redaction import summary
from pml_face.redaction.added_boxes import Added, by_source, read_boxes
from pml_face.redaction.face_search import HighRecallYuNet
from pml_face.redaction.output_paths import COPY, places
from pml_face.redaction.plan import SearchResults
from pml_face.redaction.results import Redacted
from pml_face.redaction.styles import Style
from pml_face.redaction.writer import RedactionWriter
from pml_face.settings import Overrides, not_one_of
from pml_face.timeline.scan import Scanner

PathLike = str | os.PathLike[str]


def redact(
    sources: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    people: People | None = None,
    keep: str | Iterable[str] = (),
    hide: str | Iterable[str] = (),
    style: Style = "fill",
    add: PathLike | Iterable[Added] = (),
    mute: bool = False,
    force: bool = False,
    min_face: int | None = None,
    device: str = "auto",
    detector_weights: PathLike | None = None,
) -> list[Redacted]:
    """Write copies with the faces covered. A file that fails gets an `error`, and stops no other.

    Parameters
    ----------
    out : path
        A file for one file, and otherwise a folder.
    people : People
        A model, or `Archive.recognizer()`. It knows those to `keep` or to `hide`. An archive also
        knows faces that a search would miss, such as drawn ones, and those are covered too.
    keep, hide : names
        Cover everybody else, or only whoever might be one of these. With neither, all are covered.
    add : path or boxes
        More to cover: a CSV file with the columns of `--boxes`, or `Added` boxes.
    detector_weights : path, optional
        YuNet's file, if it is not in the usual place.
    """
    if style not in get_args(Style):
        raise UsageError(not_one_of("style", style, list(get_args(Style))))
    kept, hidden = _names(people, keep), _names(people, hide)
    if both := set(kept) & set(hidden):
        raise UsageError(f"{min(both)} cannot be both kept and hidden")
    copies = places([sources] if isinstance(sources, str | os.PathLike) else sources, Path(out))
    for each in copies.values():
        COPY.check(each, force)
    boxes = read_boxes(Path(add), list(copies)) if isinstance(add, str | os.PathLike) else add
    added = by_source(boxes, list(copies))
    copier = RedactionWriter(_detector(people, detector_weights, min_face, device), style, mute)
    scanner = scanner_for(people, kept, hidden) if people and (kept or hidden) else None
    results = SearchResults.of(list(copies), copier.detector, scanner, kept)
    if people:
        covered = {each: people.faces_to_cover(Clip(each), bool(scanner)) for each in copies}
        results = replace(results, covered=covered)
    plans, done = results.plans(scanner.identifier if scanner else None, kept, hidden), []
    for source, target in progress.steps(copies.items(), "Writing"):
        try:
            if isinstance(failure := results.searched[source], ClipError):
                raise failure
            with confined_to(str(source)), COPY.writing(target, force) as scratch:
                copied = copier.copy(
                    Clip(source), scratch, target.suffix, plans[source], added[source]
                )
            done.append(summary.of_copy(source, target, plans[source], copied))
        except OSError as error:  # such as a full disk
            done.append(Redacted(str(source), str(target), error=f"{target}: {error.strerror}"))
        except (ClipError, OutputError, UsageError) as error:
            done.append(
                Redacted(str(source), str(target), error=getattr(error, "reason", str(error)))
            )
    return done


def scanner_for(people: People, keep: Sequence[str], hide: Sequence[str]) -> Scanner:
    """Return a scanner with redaction's strict policy, which leaves no face in the cache."""
    visible = len(keep) or len(people.people) - len(hide)
    return Scanner(people, REDACTION, max(visible, 1) / len(people.people), is_cached=False)


def _detector(
    people: People | None, weights: PathLike | None, min_face: int | None, device: str
) -> HighRecallYuNet:
    place = (
        os.fspath(weights) if weights else people.extractor.weights.get("yunet") if people else None
    )
    detector = HighRecallYuNet(
        device_for(device).single(), Overrides.of(min_face=min_face).min_face, place
    )
    detector.fingerprint()  # raises for missing weights before the long work
    return detector


def _names(people: People | None, given: str | Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if people is None:
        if names:
            raise UsageError("to keep or hide somebody, give --people: a model or an archive")
        return []
    return list(map(people.known, names))
