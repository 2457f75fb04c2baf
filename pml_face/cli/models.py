"""Commands that train a model, query it and edit its gallery."""

from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import pml_face
from pml_face.cli import console, maintenance
from pml_face.cli.changes import show_change, show_model
from pml_face.cli.options import (
    FeatureFlags,
    Force,
    Json,
    LearningFlags,
    NamingFlags,
    ReadingFlags,
    check_outputs,
    files_named,
    given,
    pointing,
    require,
)
from pml_face.cli.summaries import show_summary
from pml_face.errors import UsageError
from pml_face.report.formats import with_confidence
from pml_face.stores import open_people

if TYPE_CHECKING:
    from pml_face.people import Identification, PeopleStore

_FOR_EACH = Parameter(allow_leading_hyphen=True)


def train(
    dataset: str,
    /,
    *,
    out: Path,
    features: FeatureFlags | None = None,
    learning: LearningFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Learn a model from labelled clips.

    Parameters
    ----------
    dataset
        A folder PERSON/CLIP, or a CSV file with the columns path and person.
    out
        The model file to write.
    """
    from pml_face.people.model_file import MODEL, people_in

    check_outputs([(out, MODEL)], [dataset, *files_named(features, reading)], force)
    recognizer = pml_face.Recognizer.train(dataset, **given(features, learning, reading))
    dropped = sorted(people_in(out) - set(recognizer.people))
    recognizer.save(out, force)
    if dropped:
        console.warn(f"These people were in {out}, and are not now: {', '.join(dropped)}")
    extractor = recognizer.extractor
    skipped = [error.to_json() for error in recognizer.skipped]
    work = {
        "extracted": extractor.extracted,
        "cached": extractor.cached,
        "device": extractor.device,
    }
    show_model(recognizer, out, "Trained", json, skipped=skipped, dropped=dropped, **work)


def classify(
    model: Path,
    /,
    *clips: str,
    top: int = 5,
    closed_set: bool = False,
    balanced: bool = False,
    counts: Path | None = None,
    naming: NamingFlags | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> int:
    """Name the main face of each clip.

    Parameters
    ----------
    model
        A file that train wrote, or an archive.
    clips
        Videos, folders of frames, photos or .npy features.
    top
        How many candidates to list (default 5).
    closed_set
        Always name the nearest person, and never say unknown.
    balanced
        Label the clips jointly, giving everyone an equal share.
    counts
        The same, with shares from a CSV file with the columns person and count.
    """
    from pml_face.datasets.dataset import read_counts

    require(clips, "clip")
    answers = open_people(model, **given(naming, reading)).classify_many(
        clips,
        top=top,
        closed_set=closed_set,
        balanced=balanced,
        counts=read_counts(counts) if counts else None,
    )
    failed = [answer for answer in answers if answer.status == "unreadable"]
    for answer in failed:
        console.error(f"{answer.clip}: {answer.message}")
    if json:
        console.show_json(answers)
    else:
        console.show_table(map(_answer_row, answers), numeric=["Frames"])
    return 1 if failed else 0


def verify(
    model: Path,
    first: str,
    second: str,
    /,
    *,
    start: Annotated[list[str] | None, _FOR_EACH] = None,
    end: Annotated[list[str] | None, _FOR_EACH] = None,
    at: Annotated[list[str] | None, _FOR_EACH] = None,
    naming: NamingFlags | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """Say whether two clips show the same person, who need not be enrolled.

    Parameters
    ----------
    start
        When to start, in seconds or h:mm:ss. Give it again for the second clip, and - to skip one.
    end
        When to stop, given in the same way.
    at
        X,Y: where the face is at the start, as fractions of the frame, given in the same way.
    """
    flags = [[None if each == "-" else each for each in own or []] for own in (start, end, at)]
    if max(map(len, flags)) > 2:
        raise UsageError("give --start, --end and --at at most twice: once for each clip")
    if naming and naming.min_confidence is not None:
        raise UsageError("verify gives no probability, so it does not take --min-confidence")
    clips = map(pointing, [first, second], *(chain(own, repeat(None)) for own in flags))
    verdict = open_people(model, **given(naming, reading)).verify(*clips)
    if json:
        console.show_json(verdict)
    elif verdict.message:
        console.say(f"No answer: {verdict.message}")
    else:
        answer = "Same person" if verdict.same else "Different people"
        console.say(f"{answer}: distance {verdict.distance:.3f}, threshold {verdict.threshold:.3f}")


def info(model: Path, /, *, json: Json = False) -> None:
    """Show what a model or an archive holds, and which settings were chosen."""
    show_summary(open_people(model).summary(), model, json)


def enroll(
    model: Path,
    person: str | None = None,
    /,
    *clips: str,
    start: str | None = None,
    end: str | None = None,
    at: str | None = None,
    dataset: str | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """Add a person, or more clips of one, without refitting.

    Parameters
    ----------
    start
        When to start in each clip, in seconds or h:mm:ss.
    end
        When to stop.
    at
        X,Y: where the face is at the start, as fractions of the frame from the top left.
    dataset
        Add everyone in this CSV file or folder, in place of one person's clips.
    """
    if dataset and any(each is not None for each in (person, start, end, at)):
        raise UsageError("--dataset names the people and their clips; give nothing else with it")
    if not dataset:
        require(clips, "clip of a named person")
    parts = [pointing(clip, start, end, at) for clip in clips]
    people = open_people(model, **given(reading))
    change = people.enroll_all(dataset) if dataset else people.enroll(person or "", parts)
    show_change(change, model, json)


def rename(model: Path, old: str, new: str, /, *, json: Json = False) -> None:
    """Change a person's name. Onto a name that exists, the two merge."""
    show_change(open_people(model).rename(old, new), model, json)


def forget(
    model: Path,
    person: str,
    /,
    *,
    clip: str | None = None,
    tracks: bool = False,
    name_only: bool = False,
    dry_run: maintenance.DryRun = False,
    json: Json = False,
) -> None:
    """Remove a person for good, with what was learned and cached of them.

    Parameters
    ----------
    clip
        Remove only this clip of theirs.
    tracks
        In an archive, erase their faces too: those that are confirmed or match by themselves.
    name_only
        In an archive, erase the name and its labels, and leave their faces searchable.
    """
    if tracks + name_only + (clip is not None) > 1:
        raise UsageError("give only one of --tracks, --name-only and --clip")
    people = open_people(model)
    if (tracks or name_only or dry_run) and not people.keeps_tracks:
        raise UsageError(
            "--tracks, --name-only and --dry-run are for an archive; a model holds no tracks"
        )
    if people.keeps_tracks and not (tracks or name_only or clip is not None):
        tracks = _asks_for_tracks(people, person)
    show_change(people.forget(person, clip, tracks=tracks, dry_run=dry_run), model, json)


def refit(model: Path, /, *, learning: LearningFlags | None = None, json: Json = False) -> None:
    """Learn again from a model's own gallery. Settings not given stay as they were."""
    show_change(open_people(model).refit(**given(learning)), model, json)


def _asks_for_tracks(people: "PeopleStore", person: str) -> bool:
    """Ask whether a person's faces are to be erased with their name."""
    choice = "--tracks erases their faces too, and --name-only leaves those searchable"
    if not console.can_ask():
        raise UsageError(f"say what to forget: {choice}; --dry-run shows what would go")
    console.remark(f"tracks: {people.forget(person, tracks=True, dry_run=True).summary}")
    console.remark("name:   Would forget only the name, and leave their faces searchable")
    answer = console.ask("Neither can be undone. Type tracks or name: ").strip().lower()
    if answer not in ("tracks", "name"):
        raise UsageError(f"nothing was forgotten; {choice}")
    return answer == "tracks"


def _answer_row(answer: "Identification") -> dict[str, object]:
    nearest = ", ".join(f"{each.person} {each.distance:.2f}" for each in answer.candidates)
    return {
        "Clip": answer.clip,
        "Person": with_confidence(answer.person, answer.confidence)
        if answer.person
        else f"({answer.status})",
        "Frames": answer.frames,
        "Nearest": nearest or answer.message,
    }
