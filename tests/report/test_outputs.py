"""An output replaces only an empty file or our own unchanged one, unless it is forced."""

import os
import shutil
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from pml_face import Recognizer
from pml_face.errors import OutputError
from pml_face.files.outputs import LEDGER
from pml_face.files.storage import safe_name, scratch_beside
from pml_face.report.exports import output_stems
from tests.support.commands import after, start
from tests.support.features import synthetic, write_npy
from tests.support.videos import blank, encode

EVALUATE = "evaluate set --splits 1 --methods mean"
OUTPUTS = {
    "train set --method mean --out out": "out",
    "scan m.pml new.mp4 --csv out": "out",
    "scan m.pml new.mp4 --boxes out": "out",
    "scan m.pml new.mp4 --report out": "out",
    "scan m.pml new.mp4 --subtitles .": "new.vtt",
    "scan m.pml new.mp4 --annotate .": "new.annotated.mp4",
    "cluster new.mp4 --embedder hog --out out": "out",
    "cluster new.mp4 --embedder hog --report out": "out",
    f"{EVALUATE} --scores out": "out",
    f"{EVALUATE} --save-splits out": "out",
    f"{EVALUATE} --report out": "out",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, demo_model, demo):
    monkeypatch.chdir(tmp_path)
    write_npy(synthetic(), tmp_path / "set")
    shutil.copy(demo_model, "m.pml")
    shutil.copy(demo.probe, "new.mp4")


@pytest.mark.parametrize("command", OUTPUTS)
def test_an_output_replaces_only_its_own_kind(cli, command):
    target = Path(OUTPUTS[command])
    theirs = [b"PK\x03\x04 a document", b"<!doctype html>\n<p>Mine", b"video,person\na,b\n"]
    theirs.append(encode(Path("own.mp4"), blank(0.2)).read_bytes())
    theirs += [] if command.startswith("train") else [Path("m.pml").read_bytes()]
    for content in theirs:
        target.write_bytes(content)
        outcome = cli(*command.split())
        assert outcome.fails(2 if target.name == "out" else 1, target.name, "--force")
        assert target.read_bytes() == content
    assert cli(*command.split(), "--force").status == 0
    assert target.read_bytes() != content
    assert cli(*command.split()).status == 0
    target.write_bytes(b"")
    assert (cli(*command.split()).status, target.stat().st_size > 0) == (0, True)


@pytest.mark.parametrize("command", [each for each in OUTPUTS if not each.startswith("train")])
def test_an_output_that_was_corrected_by_hand_stays(cli, command):
    assert cli(*command.split()).status == 0
    target = Path(OUTPUTS[command])
    target.write_bytes(corrected := target.read_bytes() + b"\n")
    assert cli(*command.split()).fails(2 if target.name == "out" else 1, "was changed", "--force")
    assert target.read_bytes() == corrected


def test_training_spares_a_model_that_was_edited(cli):
    train = ["train", "set", "--method", "mean", "--out", "a.pml"]
    assert cli(*train).status == cli(*train).status == 0
    stale = Recognizer.load("a.pml")
    assert cli("enroll", "a.pml", "New", "set/p00/0.npy").status == 0
    assert cli(*train).fails(2, "may hold enrolments", "--force")
    with pytest.raises(OutputError, match="may hold enrolments"):
        stale.save("a.pml")
    (fresh := Recognizer.load("a.pml")).rename("New", "Newer")
    fresh.save("a.pml")
    assert "Newer" in Recognizer.load("a.pml").people


@pytest.mark.skipif(os.name != "posix", reason="uses a POSIX signal")
def test_the_next_export_clears_away_what_a_killed_one_left(cli):
    prelude = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    assert (
        start(
            "scan", "m.pml", "new.mp4", "--no-cache", "--cuts", "cuts", command=after(prelude)
        ).wait()
        == -9
    )
    assert len(list(Path("cuts").rglob("*.part"))) == 1
    assert cli("rename", "m.pml", "s06", "Ada").status == 0
    with scratch_beside(Path("cuts/in use")) as live:
        assert cli("scan", "m.pml", "new.mp4", "--cuts", "cuts", "--csv", "cuts/a.csv").status == 0
        assert list(Path("cuts").rglob("*.part")) == [live]
    assert sorted(each.name for each in Path("cuts").iterdir()) == [LEDGER, "Ada", "a.csv"]


def test_a_rescan_takes_away_only_that_videos_outdated_clips(cli, demo):
    assert (
        cli("scan", "m.pml", "new.mp4", demo.people / "s06/clip1.mp4", "--cuts", "cuts").status == 0
    )
    cli("rename", "m.pml", "s06", "Ada")
    assert cli("scan", "m.pml", "new.mp4", "--cuts", "cuts").status == 0
    found = {(each.parent.name, each.name[:3]) for each in Path("cuts").glob("*/*")}
    assert found == {("Ada", "new"), ("s06", "cli")}


def test_one_report_does_not_replace_another(cli):
    cli("scan", "m.pml", "new.mp4", "--report", "r.html")
    assert cli(*EVALUATE.split(), "--report", "r.html").fails(2, "not an evaluation report")


def test_force_never_replaces_an_input_or_a_pipe(cli):
    assert cli("scan", "m.pml", "new.mp4", "--csv", "m.pml", "--force").fails(2, "already in use")
    Path("c.toml").write_text("splits = 1")
    for flag in ("--config c.toml", "--weights facenet=c.toml"):
        assert cli(*f"evaluate set {flag} --scores c.toml --force".split()).fails(2, "in use")
    if hasattr(os, "mkfifo"):
        os.mkfifo("pipe")
        assert cli("scan", "m.pml", "new.mp4", "--csv", "pipe", "--force").fails(2, "a pipe")


def test_saving_from_python_is_as_careful():
    Path("notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="not a pml-face model"):
        Recognizer.load("m.pml").save("notes.txt")
    Recognizer.load("m.pml").save("notes.txt", force=True)
    assert Recognizer.load("notes.txt").people


def test_retraining_over_an_earlier_releases_model_takes_force_and_names_who_goes(cli):
    shutil.copy(Path(__file__).parents[1] / "fixtures/format-1-auto.pml", "old.pml")
    Path("set/p00").rename("set/s11")
    assert cli("train", "set", "--out", "old.pml").fails(2, "may hold enrolments")
    outcome = cli("train", "set", "--out", "old.pml", "--json", "--force")
    assert outcome.json["dropped"] == ["s06", "s18"]
    assert "are not now: s06, s18" in outcome.err


def test_an_export_leaves_the_users_own_clips_alone(cli):
    write_npy(synthetic(seed=1), Path("mine"))
    before = np.load("mine/p03/1.npy")
    assert cli("extract", "set", "--out", "mine").fails(1, "remembers writing")
    assert np.array_equal(np.load("mine/p03/1.npy"), before)
    assert cli("extract", "set", "--out", "mine", "--force").status == 0
    assert not np.array_equal(np.load("mine/p03/1.npy"), before)


@pytest.mark.parametrize(
    "edit",
    [
        (",p01,", ",Ada,"),
        (",p01,,", ",p01,Monday,"),
        (",p01,", ",p0,"),
        ("p05/3", "mine.npy,A\np05/3"),
    ],
    ids=["name", "session", "shorter name", "added row"],
)
def test_an_export_leaves_a_typed_listing_alone(cli, edit):
    assert cli("extract", "set", "--out", "out").status == 0
    listing = Path("out/dataset.csv")
    listing.write_bytes(typed := listing.read_bytes().replace(*map(str.encode, edit)))
    assert cli("extract", "set", "--out", "out").fails(1, "dataset.csv", "--force")
    assert listing.read_bytes() == typed


def test_an_export_leaves_a_clip_that_was_put_in_the_place_of_its_own(cli):
    cli("extract", "set", "--out", "out")
    np.save("out/p00/0.npy", np.ones((2, 40)))
    assert cli("extract", "set", "--out", "out").fails(1, "0.npy was changed")


def test_an_export_can_be_repeated_and_resumed(cli):
    assert cli("extract", "set", "--out", "out").status == 0
    np.save("set/p00/0.npy", np.ones((2, 40)))
    assert cli("extract", "set", "--out", "out").status == 0
    assert np.load("out/p00/0.npy").shape == (2, 40)
    Path("out/dataset.csv").unlink()
    assert cli("extract", "set", "--out", "out").status == 0


def test_the_demo_leaves_a_video_that_was_put_in_its_folder(cli, demo):
    shutil.copytree(demo.people.parent, "demo")
    mine = encode(Path("demo/new.mp4"), blank(0.2)).read_bytes()
    assert cli("demo", "--out", "demo").fails(1, "new.mp4", "--force")
    assert Path("demo/new.mp4").read_bytes() == mine


def test_saving_waits_for_a_reader_that_blocks_it_as_on_windows(monkeypatch):
    refusals = [PermissionError(13, "Access is denied")] * 3

    def replace(scratch, target, plain=Path.replace):
        if refusals:
            raise refusals.pop()
        return plain(scratch, target)

    monkeypatch.setattr(Path, "replace", replace)
    with Recognizer.editing("m.pml") as recognizer:
        recognizer.rename("s06", "Ada")
    assert "Ada" in Recognizer.load("m.pml").people


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Con", "Con_"),
        ("nul.mp4", "nul_.mp4"),
        ("COM1 .x", "COM1_ .x"),
        ("Conrad", "Conrad"),
        ("a" * 179 + ".b", "a" * 179 + "_"),
    ],
)
def test_no_file_gets_a_name_that_windows_reserves(text, name):
    assert safe_name(text) == name


def test_namesakes_on_two_drives_are_told_apart():
    videos = [PureWindowsPath(each) for each in ("C:/tapes/a.mp4", "D:/tapes/a.mp4", "D:/b.mp4")]
    assert output_stems(videos) == ["C-tapes-a.mp4", "D-tapes-a.mp4", "b"]


def test_an_edited_model_is_safe_from_training_under_any_new_name(cli):
    fresh = Recognizer.train("set", method="mean")
    for path in ("plain.pml", "plain.pml"):
        fresh.save(path)
    fresh.enroll("New", np.ones((3, fresh.model.gallery.dim), "f4"))
    fresh.save("edited.pml")
    Recognizer.load("edited.pml").save("copy.pml")
    outcomes = [
        cli("train", "set", "--out", f"{n}.pml").status for n in ("plain", "edited", "copy")
    ]
    assert outcomes == [0, 2, 2]
