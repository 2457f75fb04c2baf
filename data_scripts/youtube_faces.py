"""List YouTube Faces (Wolf, Hassner and Maoz, 2011) as dataset.csv, and its splits as pairs.csv.

Its frames lie in folders Person/VIDEO. After a header, each line of its splits file reads:
split, pair, Person/VIDEO, Person/VIDEO, 1 or 0.
"""

import argparse
import csv
from pathlib import Path

from pml_face.datasets import load_dataset
from pml_face.files.table import relative_to_table, write_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="aligned_images_DB or frame_images_DB")
    parser.add_argument("splits", type=Path, help="splits.txt")
    parser.add_argument("out", type=Path, help="the folder to write")
    arguments = parser.parse_args()
    if not (arguments.frames.is_dir() and arguments.splits.is_file()):
        parser.error("give the folder of frames, then the splits file")
    listing = arguments.out / "dataset.csv"

    lines = arguments.splits.read_text(encoding="utf-8-sig").splitlines()
    pairs = []
    for number, cells in enumerate(csv.reader(lines[1:], skipinitialspace=True), start=2):
        if not cells:
            continue
        videos = [arguments.frames / name.strip() for name in cells[2:4]]
        if len(cells) < 5 or not all(video.is_dir() for video in videos):
            parser.error(f"{arguments.splits}, line {number}: not two videos of {arguments.frames}")
        # A file with corrected labels has them in a further column.
        pairs.append(
            [*(relative_to_table(v, listing) for v in videos), cells[-1].strip(), cells[0]]
        )

    clips = [
        [relative_to_table(entry.clip.path, listing), entry.person]
        for entry in load_dataset(arguments.frames)
        if entry.clip.path
    ]
    write_table(listing, ["path", "person"], clips)
    write_table(arguments.out / "pairs.csv", ["first", "second", "same", "fold"], pairs)
    print(f"Listed {len(clips)} clips and {len(pairs)} pairs in {arguments.out}")


if __name__ == "__main__":
    main()
