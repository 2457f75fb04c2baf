"""Turn Labeled Faces in the Wild (Huang, Ramesh, Berg and Learned-Miller, 2007) into a data set.

Its photos lie in Person/Person_0001.jpg. By default they are copied into sets that stand in for
clips. With --pairs, each photo is listed as a clip, beside the published pairs in their folds.
"""

import argparse
import shutil
from pathlib import Path

from pml_face.files.table import relative_to_table, write_table
from pml_face.media.files import pictures_in, visible


def write_sets(people: dict[str, list[Path]], out: Path, size: int, fewest: int, most: int) -> int:
    """Returns how many sets were written. Photos that do not fill a set are left out."""
    written = 0
    for person, photos in people.items():
        for number in range(min(len(photos), most) // size if len(photos) >= fewest else 0):
            folder = out / person / f"set{number + 1}"
            folder.mkdir(parents=True, exist_ok=True)
            for photo in photos[number * size : (number + 1) * size]:
                shutil.copyfile(photo, folder / photo.name)
            written += 1
    return written


def write_pairs(people: dict[str, list[Path]], source: Path, pairs: Path, out: Path) -> int:
    """The first line gives the folds and the pairs of each kind in a fold, or the latter alone."""
    listing = out / "dataset.csv"
    header, *lines = filter(
        None, map(str.split, pairs.read_text(encoding="utf-8-sig").splitlines())
    )
    rows = []
    for number, cells in enumerate(lines):
        is_same = len(cells) == 3
        sides = [cells[:2], [cells[0], cells[2]] if is_same else cells[2:]]
        photos = [source / person / f"{person}_{int(index):04}.jpg" for person, index in sides]
        fold = number // (2 * int(header[-1])) + 1
        rows.append([*(relative_to_table(photo, listing) for photo in photos), int(is_same), fold])
    clips = ([relative_to_table(p, listing), name] for name, own in people.items() for p in own)
    write_table(listing, ["path", "person"], clips)
    write_table(out / "pairs.csv", ["first", "second", "same", "fold"], rows)
    return len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the unpacked lfw folder")
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--pairs", type=Path, help="pairs.txt")
    parser.add_argument("--set-size", type=int, default=5)
    parser.add_argument("--min-photos", type=int, default=20, help="leave out people with fewer")
    parser.add_argument("--max-photos", type=int, default=45, help="use no more of one person")
    given = parser.parse_args()
    if not given.source.is_dir():
        parser.error(f"{given.source} is not a folder")
    people = {each.name: pictures_in(each) for each in visible(given.source) if each.is_dir()}
    if given.pairs:
        print(f"Listed {write_pairs(people, given.source, given.pairs, given.out)} pairs")
    else:
        sets = write_sets(people, given.out, given.set_size, given.min_photos, given.max_photos)
        print(f"Wrote {sets} sets")


if __name__ == "__main__":
    main()
