"""Folders and file names as they are on NAS boxes and old disks."""

import os
import shutil
import sys
import tracemalloc

import numpy as np
import pytest

from pml_face import Clip, Recognizer
from pml_face.datasets import load_dataset, ready_features
from pml_face.errors import DataError
from pml_face.media.file_search import find_videos
from pml_face.timeline import cluster
from tests.support.videos import encode, frames_of


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def filed(root):
    return [(e.person, e.clip.path.relative_to(root).as_posix()) for e in load_dataset(root)]


@pytest.mark.parametrize(
    "name",
    [
        *["#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot", "@eaDir", "~snapshot"],
        *["$RECYCLE.BIN", "$Recycle.Bin", "RECYCLER", "Network Trash Folder", ".Trash-1000"],
        *["@GMT-2024.01.31-12.00.00", "FOUND.000"],
    ],
)
def test_bins_and_snapshots_are_passed_over(tmp_path, name):
    touch(tmp_path, "Ada/a.3gpp", f"{name}/old.mp4", f"Ada/{name}/old.mp4")
    assert filed(tmp_path) == [("Ada", "Ada/a.3gpp")]
    assert find_videos([tmp_path]) == [tmp_path / "Ada/a.3gpp"]


def test_a_person_may_be_called_something_like_a_bin(tmp_path):
    touch(tmp_path, "@ada/a.mp4", "#1 fan/b.mp4", "Snapshot/c.mp4")
    assert {person for person, _ in filed(tmp_path)} == {"@ada", "#1 fan", "Snapshot"}


@pytest.mark.parametrize(
    ("link", "target"),
    [("Ada/up", ".."), ("Ada/up", "../.."), ("Ada/x", "../Bob"), ("all", "."), ("Al", "Bob")],
)
def test_a_link_files_nobodys_clips_under_another_name(tmp_path, link, target, caplog):
    touch(tmp_path, "people/Ada/a.mp4", "people/Bob/b.mp4", "other/c.mp4")
    (tmp_path / "people" / link).symlink_to(target)
    assert filed(tmp_path / "people") == [("Ada", "Ada/a.mp4"), ("Bob", "Bob/b.mp4")]
    assert len(find_videos([tmp_path / "people"])) == 2
    assert "it is a link" in caplog.text


def test_a_link_to_footage_elsewhere_is_followed(tmp_path):
    touch(tmp_path, "people/Ada/a.mp4", "disk/b.mp4", "people/.store/c.mp4")
    (tmp_path / "people/Bob").symlink_to("../disk")
    (tmp_path / "people/Ada/more").symlink_to("../.store")
    (tmp_path / "disk/back").symlink_to("../people/Ada")
    (tmp_path / "alias").symlink_to("people")
    wanted = [("Ada", "Ada/a.mp4"), ("Ada", "Ada/more/c.mp4"), ("Bob", "Bob/b.mp4")]
    assert filed(tmp_path / "people") == filed(tmp_path / "alias") == wanted


def test_links_between_linked_folders_and_into_bins_are_not_followed(tmp_path):
    touch(tmp_path, "disk/ada/a.mp4", "disk/bob/b.mp4", "nas/#recycle/c.mp4", "people/.keep")
    links = {"people/Ada": "disk/ada", "people/Bob": "disk/bob"}
    for link, target in (links | {"disk/ada/x": "disk/bob", "disk/ada/y": "nas/#recycle"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert filed(tmp_path / "people") == [("Ada", "Ada/a.mp4"), ("Bob", "Bob/b.mp4")]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such depth")
def test_a_folder_a_thousand_levels_deep_is_refused(tmp_path, caplog):
    levels = [tmp_path / ("d/" * depth) for depth in range(1, 1001)]
    for level in levels:
        level.mkdir()
    try:
        with pytest.raises(DataError, match="no clips found"):
            load_dataset(tmp_path)
    finally:
        for level in reversed(levels):  # pytest's own clean-up recurses
            level.rmdir()
    assert "more than 100 levels" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_train_reads_what_cluster_writes_whatever_the_names_hold(tmp_path):
    names = [" lead.mp4", "two\nlines.mp4", "cr\r.mp4", "tail.mp4 ", "\u00a0hard.mp4", "\ttab.mp4"]
    names += [
        '=a,"b";c.mp4',
        "'=x.mp4",
        "50%20 \\ off.mp4",
        "%41\n.mp4",
        os.fsdecode(b"caf\xe9.mp4"),
    ]
    original = encode(tmp_path / "v.mp4", frames_of(seconds=1))
    videos = [shutil.copy(original, tmp_path / name) for name in names]
    cluster(videos, embedder="hog", jobs=1).write_dataset(listing := tmp_path / "faces.csv")
    listing.write_bytes(listing.read_bytes().replace(b"cluster-01", b"Ann"))
    assert sorted(e.clip.path for e in load_dataset(tmp_path / "faces.csv")) == sorted(videos)
    recognizer = Recognizer.train(tmp_path / "faces.csv", embedder="hog", jobs=1)
    recognizer.save(tmp_path / "m.pml")
    assert sum(Recognizer.load(tmp_path / "m.pml").info().people.values()) == len(names)


def test_a_long_feature_file_is_never_copied_whole(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ready_features, "_MOST_VALUES", 2**16)
    monkeypatch.setattr(ready_features, "_VALUES_AT_ONCE", 2**16)
    rows = np.arange(1, 20_001, dtype="f4")[:, None] * np.ones(256, "f4")
    np.save(tmp_path / "long.npy", rows)
    tracemalloc.start()
    kept = ready_features.read_features(Clip(tmp_path / "long.npy"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 4
    assert kept[[0, -1], 0].tolist() == [1, 20_000]
    assert "256 of its 20000 frames were used" in caplog.text
