"""Commands that make a model, ask it, and keep its gallery."""

from dataclasses import asdict
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import pml_face
from pml_face.cli import archive, console, maintenance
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
from pml_face.cli.people import open_recognizer
from pml_face.errors import UsageError
from pml_face.files.kinds import is_archive
from pml_face.names import counted

if TYPE_CHECKING:
    from pml_face.people import Identification, Recognizer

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
    _show_change(recognizer, out, "Trained", json, skipped=skipped, dropped=dropped, **work)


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
    answers = open_recognizer(model, naming, reading).classify_many(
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
    clips = map(pointing, [first, second], *(chain(own, repeat(None)) for own in flags))
    verdict = open_recognizer(model, naming, reading).verify(*clips)
    if json:
        console.show_json(verdict)
    elif verdict.message:
        console.say(f"No answer: {verdict.message}")
    else:
        answer = "Same person" if verdict.same else "Different people"
        console.say(f"{answer}: distance {verdict.distance:.3f}, threshold {verdict.threshold:.3f}")


def info(model: Path, /, *, json: Json = False) -> None:
    """Show what a model or an archive holds, and which settings were chosen."""
    if is_archive(model):
        archive.show_info(model, json)
        return
    recognizer = pml_face.Recognizer.load(model)
    summary = recognizer.info()
    if json:
        console.show_json(summary)
        return
    weights = [f"{name} weights {digest[:12]}" for name, digest in summary.weights.items()]
    console.say(f"{model}: format {summary.format_version}, {_contents(recognizer)}")
    console.say(f"Features: {', '.join([f'{summary.feature_dim} a frame', *weights])}")
    if summary.cropped:
        console.say("Trained on face crops (--cropped)")
    _show_fit(recognizer)
    console.say()
    rows = ({"Person": person, "Clips": clips} for person, clips in summary.people.items())
    console.show_table(rows, numeric=["Clips"])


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
    if is_archive(model):
        opened = pml_face.Archive(model, **given(reading))
        change = opened.enroll_all(dataset) if dataset else opened.enroll(person or "", parts)
        archive.show_change(change, json)
        return
    with pml_face.Recognizer.editing(model, **given(reading)) as recognizer:
        added = (
            recognizer.enroll_all(dataset) if dataset else recognizer.enroll(person or "", parts)
        )
    action = f"Enrolled {counted(added, 'clip')} of {dataset or person} in"
    _show_change(recognizer, model, action, json, enrolled=added)


def rename(model: Path, old: str, new: str, /, *, json: Json = False) -> None:
    """Change a person's name. Onto a name that exists, the two merge."""
    if is_archive(model):
        archive.show_change(pml_face.Archive(model).rename(old, new), json)
        return
    with pml_face.Recognizer.editing(model) as recognizer:
        before = len(recognizer.people)
        recognizer.rename(old, new)
    is_merge = len(recognizer.people) < before
    action = f"Merged {old} into {new} in" if is_merge else f"Renamed {old} to {new} in"
    _show_change(recognizer, model, action, json)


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
    if is_archive(model):
        maintenance.forget_in(model, person, clip, tracks, name_only, dry_run, json)
        return
    if tracks or name_only or dry_run:
        raise UsageError(
            "--tracks, --name-only and --dry-run are for an archive; a model holds no tracks"
        )
    with pml_face.Recognizer.editing(model) as recognizer:
        recognizer.forget(person, clip)
    _show_change(recognizer, model, f"Forgot {clip or person} and refitted", json)


def refit(model: Path, /, *, learning: LearningFlags | None = None, json: Json = False) -> None:
    """Learn again from a model's own gallery. Settings not given stay as they were."""
    if is_archive(model):
        archive.show_change(pml_face.Archive(model).refit(**given(learning)), json)
        return
    with pml_face.Recognizer.editing(model) as recognizer:
        recognizer.refit(**given(learning))
    _show_change(recognizer, model, "Refitted", json)


def _answer_row(answer: "Identification") -> dict[str, object]:
    nearest = ", ".join(f"{each.person} {each.distance:.2f}" for each in answer.candidates)
    return {
        "Clip": answer.clip,
        "Person": answer.person or f"({answer.status})",
        "Frames": answer.frames,
        "Nearest": nearest or answer.message,
    }


def _show_change(
    recognizer: "Recognizer", path: Path, action: str, json: bool, **details: Any
) -> None:
    if json:
        summary = asdict(recognizer.info())
        console.show_json(
            {"model": str(path), **summary, "suspects": recognizer.suspects, **details}
        )
    else:
        console.say(f"{action} {path}: {_contents(recognizer)}")
        _show_fit(recognizer)


def _contents(recognizer: "Recognizer") -> str:
    summary = recognizer.info()
    features = summary.embedder or "ready"
    people = counted(len(summary.people), "person", "people")
    return f"{people}, {counted(summary.clips, 'clip')}, {features} features"


def _show_fit(recognizer: "Recognizer") -> None:
    summary = recognizer.info()
    chosen = ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in summary.chosen.items()
    )
    console.say(f"Method: {summary.method}" + (f" ({chosen})" if chosen else ""))
    rate = f"{100 * summary.false_alarm:g}% false-alarm rate"
    console.say(f"Threshold: {summary.threshold:.3f}; its {rate} is {summary.threshold_basis}")
    if summary.enrolled_since_fit:
        amount = counted(summary.enrolled_since_fit, "clip")
        gain, model = "learn from them", recognizer.model
        if model.gallery.can_measure_false_alarms and not model.fit.knows_strangers:
            gain += ", and can now measure the false-alarm rate"
        console.say(f"Enrolled since the fit: {amount}; `pml-face refit` would {gain}")
