"""The command that covers faces."""

from pathlib import Path
from typing import Literal

from pml_face.cli import console
from pml_face.cli.options import Force, Json, ReadingFlags, check_folders, check_outputs, given
from pml_face.errors import OutputError, UsageError
from pml_face.names import counted, listing
from pml_face.stores import open_people


def redact(
    *sources: str,
    out: Path,
    people: Path | None = None,
    keep: list[str] | None = None,
    hide: list[str] | None = None,
    style: Literal["fill", "blur", "pixels"] = "fill",
    shape: Literal["oval", "box"] = "oval",
    margin: float | None = None,
    add: Path | None = None,
    uncover: Path | None = None,
    mute: bool = False,
    report: Path | None = None,
    min_face: int | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Write copies in which every face is covered, or all but those of some people.

    Parameters
    ----------
    sources
        Videos, photos, or folders to search for them.
    out
        The copy of one file, or else a folder for the copies.
    people
        A model or an archive that knows those to keep or to hide. The faces that you have drawn
        in an archive are covered too, as are the boxes and hidden faces of its Redact page.
    keep
        Leave this person visible, where it is surely them. Give it again for more.
    hide
        Cover only whoever might be this person. Give it again for more.
    style
        How to cover (default fill). A blurred or pixelated face can sometimes be recovered.
    shape
        The shape of a face's cover (default oval).
    margin
        The share of a face's size that its cover adds on each side (default 0.25).
    add
        A CSV file of more boxes to cover, with the columns of --boxes.
    uncover
        A CSV file like that of --add. It drops the automatic covers whose centre is in a box.
    mute
        Leave out the sound.
    report
        Write who was left visible, and the doubtful moments, to this HTML file.
    min_face
        Smallest face to look for, in pixels (default 16, and more beyond 1080p).
    """
    from pml_face import redaction
    from pml_face.redaction.choices import DEFAULT_MARGIN
    from pml_face.report.redaction import REDACTION_REPORT, write_redaction_report

    if flags := given(reading).keys() & {"cropped", "stream"}:
        raise UsageError(f"redact does not take --{min(flags)}")
    known = open_people(people, **given(reading)) if people else None
    if known and not (keep or hide or known.keeps_tracks):
        raise UsageError("a model goes with --keep or --hide; without them, every face is covered")
    check_outputs([(report, REDACTION_REPORT)], [*sources, out, people, add, uncover], force)
    check_folders(out.parent)
    weights = given(reading).get("weights", [])
    yunet = [each.partition("=")[2] for each in weights if each.startswith("yunet=")]
    try:
        copies = redaction.redact(
            sources,
            out,
            people=known,
            keep=keep or (),
            hide=hide or (),
            style=style,
            shape=shape,
            margin=DEFAULT_MARGIN if margin is None else margin,
            add=add or (),
            uncover=uncover or (),
            mute=mute,
            force=force,
            min_face=min_face,
            device=given(reading).get("device", "auto"),
            detector_weights=next(iter(yunet), None),
        )
    except OutputError as error:
        raise UsageError(str(error)) from error
    if report:
        write_redaction_report(copies, report, force)
    if json:
        console.show_json(copies)
    made = [each for each in copies if not each.error]
    for each in [] if json else made:
        names = sorted({face.person or "strangers" for face in each.visible})
        console.say(
            f"Wrote {each.out}: {listing(names) or 'nobody'} left visible, "
            f"{counted(len(each.doubts), 'doubtful moment')}"
        )
    if made and not json:
        advice = "" if report else "; --report lists the moments to look at"
        console.say(f"Watch each copy before you publish it{advice}")
    for each in (each for each in copies if each.error):
        console.error(f"{each.source}: {each.error}")
    return 1 if len(made) < len(copies) else 0
