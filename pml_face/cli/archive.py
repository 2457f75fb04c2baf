"""Commands that fill an archive, and name its people."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import pml_face
from pml_face.cli import console
from pml_face.cli.changes import show_brief
from pml_face.cli.options import FeatureFlags, Json, ReadingFlags, given, require
from pml_face.errors import UsageError
from pml_face.names import counted, counted_items, listing

if TYPE_CHECKING:
    pass


def index(
    archive: Path,
    /,
    *videos: str,
    exclude: list[str] | None = None,
    include: list[str] | None = None,
    prune: bool = False,
    frames: bool = False,
    speech: bool = False,
    whisper: str | None = None,
    language: str | None = None,
    audio_stream: int | None = None,
    features: FeatureFlags | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> int:
    """Keep every face of these videos and photos in an archive. Run it again when there are more.

    Parameters
    ----------
    archive
        The file, by convention NAME.pmla. A new one remembers the feature flags.
    videos
        Videos, photos, or folders to search for them.
    exclude
        Pass over files and folders that fit this pattern, such as Proxy or '*.lrv'. Give it again
        for more. The archive remembers it for later runs.
    include
        Stop excluding this pattern.
    prune
        Remove the videos and photos that are no longer in these folders.
    frames
        Read each folder of pictures as the frames of one video, and not as photos.
    speech
        Also find who says what in these videos, or with none given in all of the archive's.
    whisper
        For videos without subtitles: a size such as small, a name on Hugging Face, or a folder
        (default base).
    language
        The language spoken, such as en or de (default: found for each utterance).
    audio_stream
        Listen only to the sound track with this index in the file (default: all that play
        together).
    """
    if prune:
        require(videos, "folder to prune")
    is_new, done = not archive.exists(), None
    if is_new and speech:
        require(videos, "video or folder for a new archive")
    opened = pml_face.Archive.create(archive, **given(features, reading))
    try:
        speech_options: dict[str, Any] = dict(speech=speech, whisper=whisper, language=language)
        patterns: dict[str, Any] = dict(exclude=exclude or (), include=include or ())
        done = opened.index(
            videos,
            prune=prune,
            frames=frames,
            audio_stream=audio_stream,
            **patterns,
            **speech_options,
        )
    finally:
        if is_new and (done is None or done.failures) and not opened.paths() + opened.names():
            archive.unlink()
    if json:
        failures = [error.to_json() for error in done.failures]
        console.show_json(vars(done) | {"failures": failures})
    elif archive.exists():
        moved = f" ({done.moved} moved)" if done.moved else ""
        console.say(
            f"{archive}: {counted(done.tracks, 'track')} in "
            f"{counted_items(done.videos, done.photos)}; "
            f"{done.added} added, {done.unchanged} unchanged{moved}, {done.missing} missing"
            + (f", {len(done.removed_videos)} pruned" if prune else "")
            + (f"; {counted(done.labels, 'label')} read from XMP" if done.labels else "")
            + (f"; {counted(done.lines, 'line')} of speech" if speech else "")
        )
    if done.missing:
        console.warn(f"Missing, and kept with their labels: {listing(done.missing_videos)}")
    if done.replaced_videos:
        kind = "video or photo" if done.photos else "video"
        console.warn(
            f"Another {kind} is now at {listing(done.replaced_videos)}. The old one's tracks and "
            "labels are kept, but hidden until you index it again from wherever it is"
        )
    for failure in done.failures:
        console.error(str(failure))
    return 1 if done.failures else 0


def label(
    archive: Path,
    name: str | None = None,
    /,
    *ids: str,
    is_not: Annotated[bool, Parameter(name="--not")] = False,
    ignore: bool = False,
    words: str | None = None,
    json: Json = False,
) -> None:
    """Name groups or tracks, and so the person's other tracks, or say who speaks a line.

    Parameters
    ----------
    ids
        As find, people and transcript print them, such as g3, t120 or l12.
    is_not
        Say that they are not this person.
    ignore
        Give only ids, of what is no face or nobody of interest. It is left out of every answer.
    words
        Give only a line's id, and these become its words.
    """
    if name is None or (ignore and is_not):
        raise UsageError("give a name and ids, with or without --not, or give --ignore and ids")
    if words is not None and (ids or is_not or ignore):
        raise UsageError("with --words, give the id of one line and nothing else")
    opened = pml_face.Archive(archive)
    if words is not None:
        change = opened.reword(name, words)
    elif ignore:
        change = opened.ignore([name, *ids])
    else:
        change = opened.label(name, ids, is_them=not is_not)
    show_brief(change, json)


def undo(archive: Path, /, *, json: Json = False) -> None:
    """Take back the last label, rename, enrolment or refit. Run it again for the one before."""
    show_brief(pml_face.Archive(archive).undo(), json, "Undid: ")
