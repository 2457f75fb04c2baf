"""Printing of the summary of a model or an archive."""

from pathlib import Path
from typing import TYPE_CHECKING

import pml_face
from pml_face.cli import console
from pml_face.names import counted, counted_items

if TYPE_CHECKING:
    from pml_face.archive import ArchiveInfo
    from pml_face.people import Recognizer


def show_summary(summary: "Recognizer | ArchiveInfo", path: Path, json: bool) -> None:
    """Print the result of `PeopleStore.summary`."""
    if isinstance(summary, pml_face.Recognizer):
        _show_model(summary, path, json)
    else:
        _show_archive(summary, path, json)


def contents_of(recognizer: "Recognizer") -> str:
    """Return how many people and clips a model has, and of which features."""
    summary = recognizer.info()
    features = summary.embedder or "ready"
    people = counted(len(summary.people), "person", "people")
    return f"{people}, {counted(summary.clips, 'clip')}, {features} features"


def show_fit(recognizer: "Recognizer") -> None:
    """Print a model's method and threshold, and whether a refit would help."""
    from pml_face.identity.probability import probability

    summary = recognizer.info()
    chosen = ", ".join(
        f"{name.replace('_', ' ')} {value}" for name, value in summary.chosen.items()
    )
    console.say(f"Method: {summary.method}" + (f" ({chosen})" if chosen else ""))
    rate = f"{100 * summary.false_alarm:g}% false-alarm rate"
    if (known := recognizer.identifier).goes_by_probability:
        least = probability(known.policy.log_odds)
        console.say(f"Threshold: a name needs a probability of {least:.2f}, for a {rate}")
    else:
        console.say(f"Threshold: {summary.threshold:.3f}; its {rate} is {summary.threshold_basis}")
    if summary.enrolled_since_fit:
        amount = counted(summary.enrolled_since_fit, "clip")
        gain, model = "learn from them", recognizer.model
        if model.gallery.can_measure_false_alarms and not model.fit.knows_strangers:
            gain += ", and can now measure the false-alarm rate"
        console.say(f"Enrolled since the fit: {amount}; `pml-face refit` would {gain}")


def _show_model(recognizer: "Recognizer", path: Path, json: bool) -> None:
    summary = recognizer.info()
    if json:
        console.show_json(summary)
        return
    weights = [f"{name} weights {digest[:12]}" for name, digest in summary.weights.items()]
    console.say(f"{path}: format {summary.format_version}, {contents_of(recognizer)}")
    console.say(f"Features: {', '.join([f'{summary.feature_dim} a frame', *weights])}")
    if summary.cropped:
        console.say("Trained on face crops (--cropped)")
    show_fit(recognizer)
    console.say()
    rows = ({"Person": person, "Clips": clips} for person, clips in summary.people.items())
    console.show_table(rows, numeric=["Clips"])


def _show_archive(summary: "ArchiveInfo", path: Path, json: bool) -> None:
    if json:
        console.show_json(summary)
        return
    missing = f" ({summary.missing} missing)" if summary.missing else ""
    console.say(
        f"{path}: archive format {summary.format_version}, {counted(summary.tracks, 'track')} in "
        f"{counted_items(summary.videos, summary.photos)}{missing}, {summary.embedder} features"
    )
    console.say(
        f"{counted(len(summary.people), 'named person', 'named people')}, "
        f"{counted(summary.groups, 'unnamed group')}, {counted(summary.labels, 'label')}, "
        f"{counted(summary.clips, 'enrolled clip')}"
    )
    if summary.replaced:
        console.say(f"Hidden, as another took their place: {counted(summary.replaced, 'video')}")
    if summary.ignored:
        console.say(f"Ignored: {counted(summary.ignored, 'track')}")
    if summary.excluded:
        console.say(f"Excluded: {', '.join(summary.excluded)}")
    if summary.undo:
        console.say(f"Next to undo: {summary.undo}")
    rows = ({"Person": person, "Tracks": tracks} for person, tracks in summary.people.items())
    console.show_table(rows, numeric=["Tracks"])
