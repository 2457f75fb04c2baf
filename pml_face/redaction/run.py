"""The `redact` function, which takes files and folders from their search to their copies."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, get_args, runtime_checkable

from pml_face import progress
from pml_face.errors import ClipError, OutputError, UsageError
from pml_face.names import counted
from pml_face.people import People
from pml_face.redaction.added_boxes import Added, by_source, read_boxes
from pml_face.redaction.choices import DEFAULT_MARGIN, Choices, Shape
from pml_face.redaction.covers import Style
from pml_face.redaction.output_paths import COPY, places
from pml_face.redaction.redactor import Redactor
from pml_face.redaction.results import Redacted
from pml_face.settings import not_one_of

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


@runtime_checkable
class EditStore(Protocol):
    """The `People` of an archive, which also has the edits that were made on the Redact page."""

    def saved_choices(self, source: Path) -> Choices:
        """Return the choices that are saved for the video in this file."""


def redact(
    sources: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    people: People | None = None,
    keep: str | Iterable[str] = (),
    hide: str | Iterable[str] = (),
    style: Style = "fill",
    shape: Shape = "oval",
    margin: float = DEFAULT_MARGIN,
    add: PathLike | Iterable[Added] = (),
    uncover: PathLike | Iterable[Added] = (),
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
        knows faces that a search would miss, such as drawn ones, and those are covered too. So are
        the boxes and the hidden faces that its Redact page has saved.
    keep, hide : names
        Cover everybody else, or only whoever might be one of these. With neither, all are covered.
    margin : float
        The share of a face's size that its cover adds on each side.
    add : path or boxes
        More to cover: a CSV file with the columns of `--boxes`, or `Added` boxes.
    uncover : path or boxes
        The same, for places that need no cover. It drops the automatic ones whose centre is there.
    detector_weights : path, optional
        YuNet's file, if it is not in the usual place.
    """
    if style not in get_args(Style):
        raise UsageError(not_one_of("style", style, list(get_args(Style))))
    choices = Choices(_names(people, keep), _names(people, hide), shape, margin)
    copies = places([sources] if isinstance(sources, str | os.PathLike) else sources, Path(out))
    for each in copies.values():
        COPY.check(each, force)
    added = _boxes(add, list(copies), for_namesakes=True)
    uncovered = _boxes(uncover, list(copies), for_namesakes=False)  # as it could show a face
    redactor = Redactor.search(
        list(copies),
        people,
        names=bool(choices.keep or choices.hide),
        only=choices.keep,
        min_face=min_face,
        device=device,
        detector_weights=detector_weights,
    )
    done = []
    for source, target in progress.steps(copies.items(), "Writing"):
        own = replace(choices, add=added[source], uncover=uncovered[source])
        try:
            if isinstance(people, EditStore):
                own = _with_saved(own, people.saved_choices(source), source)
            done.append(redactor.write(source, target, own, style, mute, force))
        except OSError as error:  # such as a full disk
            done.append(Redacted(str(source), str(target), error=f"{target}: {error.strerror}"))
        except (ClipError, OutputError, UsageError) as error:
            reason = getattr(error, "reason", str(error))
            done.append(Redacted(str(source), str(target), error=reason))
    return done


def _with_saved(choices: Choices, saved: Choices, source: Path) -> Choices:
    """Add the saved edits that hide more. Only the arguments of `redact` can show somebody."""
    hidden = [each for each in saved.decisions if each.action == "hide"]
    if count := len(saved.add) + len(hidden):
        log.info("%s: using %s from the Redact page", source, counted(count, "edit"))
    if count := len(saved.decisions) - len(hidden):
        log.warning(
            "%s: left out %s that would show more; the Redact page's Download has them all",
            source,
            counted(count, "saved edit"),
        )
    return replace(choices, add=[*saved.add, *choices.add], decisions=hidden)


def _boxes(
    given: PathLike | Iterable[Added], sources: Sequence[Path], for_namesakes: bool
) -> dict[Path, list[Added]]:
    if isinstance(given, str | os.PathLike):
        given = read_boxes(Path(given), sources, for_namesakes)
    return by_source(given, sources)


def _names(people: People | None, given: str | Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if people is None:
        if names:
            raise UsageError("to keep or hide somebody, give --people: a model or an archive")
        return []
    return list(map(people.known, names))
