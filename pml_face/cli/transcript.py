"""The command that prints an archive's transcript."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

import pml_face
from pml_face.cli import console
from pml_face.cli.options import Force, Json, check_folders, check_outputs, given
from pml_face.cli.search import ItemFlags, shortened
from pml_face.report.formats import clock

if TYPE_CHECKING:
    from pml_face.archive import TranscriptLine


def transcript(
    archive: Path,
    /,
    *,
    person: list[str] | None = None,
    says: str | None = None,
    confirmed: bool = False,
    subtitles: Path | None = None,
    text: Path | None = None,
    items: ItemFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """List who says what, after `index --speech`.

    Parameters
    ----------
    person
        Only this person's lines, or those of an unnamed group such as g3. Give it again for more.
    says
        Only the lines that have all of these words.
    confirmed
        Only the lines whose speaker is no guess.
    subtitles
        Write the lines into this folder as WebVTT, with voice tags.
    text
        Write the lines to this file as plain text, with their times and speakers.
    """
    from pml_face.report.outputs import Outputs

    opened = pml_face.Archive(archive)
    outputs = Outputs(transcript=subtitles, text=text)
    check_folders(subtitles)
    check_outputs(outputs.files, [archive], force)
    found = opened.transcripts(person=person, says=says, confirmed=confirmed, **given(items))
    lines = cast("list[TranscriptLine]", [line for each in found for line in each.lines])
    if json:
        console.show_json(lines)
    elif lines:
        console.show_table(map(_row, lines), numeric=["Start", "End"])
    else:
        console.say("No such line was found")
    if not (found or (held := opened.info()).heard or held.untranscribed):
        console.warn("`index --speech` has found no sound or subtitles in this archive")
    videos = [each.path for each in opened.videos() if not each.is_photo]
    for failure in (failures := outputs.write(found, force, videos)):
        console.error(failure)
    return 1 if failures else 0


def _row(line: "TranscriptLine") -> dict[str, str]:
    from pml_face.report.exports import caption

    return {
        "Line": line.line,
        "Video": shortened(line.video),
        "Start": clock(line.start),
        "End": clock(line.end),
        "Speaker": caption(line) if line.person else f"({line.group})" if line.group else "",
        "Checked": "yes" if line.checked else "",
        "Text": line.text,
    }
