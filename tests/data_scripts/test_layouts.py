"""Each script on a miniature of its data set."""

import runpy
import shutil
import sys

import pytest

from pml_face.datasets import load_dataset
from pml_face.evaluation.verification import read_pairs
from tests.support.videos import blank, write_pictures


@pytest.fixture
def script(monkeypatch, pytestconfig):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(pytestconfig.rootpath / "data_scripts" / name), run_name="__main__")

    return run


def pairs_in(out):
    entries = load_dataset(out / "dataset.csv")
    name = lambda index: f"{entries[index].person}/{entries[index].clip.path.name}"  # noqa: E731
    return [
        (name(p.first), name(p.second), p.same, p.fold)
        for p in read_pairs(out / "pairs.csv", entries, out)
    ]


def test_youtube_celebrities(script, demo, tmp_path):
    for name in ("0001_01_000_person_a", "0002_02_000_person_a", "0003_01_004_b"):
        shutil.copy(demo.probe, tmp_path / f"{name}.avi")
    script("youtube_celebrities.py", tmp_path, tmp_path / "out/ytc.csv", "--sessions")
    entries = load_dataset(tmp_path / "out/ytc.csv")
    assert [(e.person, e.session) for e in entries] == [
        ("person_a", "01"),
        ("person_a", "02"),
        ("b", "01"),
    ]
    assert all(entry.clip.path.exists() for entry in entries)


def test_youtube_faces(script, tmp_path):
    for video in ("A_a/1", "A_a/5", "B_b/0"):
        write_pictures(tmp_path / "db" / video, blank(0.1), ".jpg")
    lines = ["split number, pair number in split, first name, second name, is same:"]
    lines += ["3, 1, A_a/1, A_a/5, 1", "3, 2, A_a/1, B_b/0, 0", ""]
    (tmp_path / "splits.txt").write_text("\r\n".join(lines))
    script("youtube_faces.py", tmp_path / "db", tmp_path / "splits.txt", tmp_path / "out")
    assert pairs_in(tmp_path / "out") == [
        ("A_a/1", "A_a/5", True, "3"),
        ("A_a/1", "B_b/0", False, "3"),
    ]


@pytest.fixture
def lfw(tmp_path):
    for person, photos in (("A", 7), ("B", 2)):
        (tmp_path / "lfw" / person).mkdir(parents=True)
        for number in range(1, photos + 1):
            (tmp_path / "lfw" / person / f"{person}_{number:04}.jpg").touch()
    return tmp_path / "lfw"


def test_lfw_sets(script, lfw, tmp_path):
    script("lfw.py", lfw, tmp_path / "out", "--set-size", 2, "--min-photos", 3, "--max-photos", 5)
    sets = [
        sorted(p.stem for p in entry.clip.path.iterdir())
        for entry in load_dataset(tmp_path / "out")
    ]
    assert sets == [["A_0001", "A_0002"], ["A_0003", "A_0004"]]


def test_lfw_pairs(script, lfw, tmp_path):
    (tmp_path / "pairs.txt").write_text("2\t1\nA\t1\t2\nA\t3\tB\t1\nB\t1\t2\nB\t2\tA\t7\n")
    script("lfw.py", lfw, tmp_path / "out", "--pairs", tmp_path / "pairs.txt")
    pairs = pairs_in(tmp_path / "out")
    assert [pair[2:] for pair in pairs] == [(True, "1"), (False, "1"), (True, "2"), (False, "2")]
    assert pairs[3][:2] == ("B/B_0002.jpg", "A/A_0007.jpg")
