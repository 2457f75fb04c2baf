"""List YouTube Celebrities (Kim, Kumar, Pavlovic and Rowley, 2008) as a data set CSV.

Its clips lie in one folder, named NUMBER_VIDEO_CLIP_first_last.avi.
"""

import argparse
import re
from pathlib import Path

from pml_face.files.table import relative_to_table, write_table
from pml_face.media.file_search import files_under
from pml_face.media.files import is_video

_NAME = re.compile(r"\d+_(?P<video>\d+)_\d+_(?P<person>.+)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the unpacked folder")
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument(
        "--sessions",
        action="store_true",
        help="keep clips cut from one video on one side of a split",
    )
    arguments = parser.parse_args()
    if not arguments.source.is_dir() or not (clips := files_under(arguments.source, is_video)):
        parser.error(f"no videos under {arguments.source}")

    rows = []
    for clip in clips:
        if not (parts := _NAME.fullmatch(clip.stem)):
            parser.error(f"{clip} is not named NUMBER_VIDEO_CLIP_person")
        session = parts["video"] if arguments.sessions else ""
        rows.append([relative_to_table(clip, arguments.out), parts["person"], session])
    write_table(arguments.out, ["path", "person", "session"], rows)
    print(f"Listed {len(rows)} clips in {arguments.out}")


if __name__ == "__main__":
    main()
