import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from pml_face.cli.wildcards import expanded
from tests.support.commands import PML_FACE
from tests.support.features import synthetic, write_npy
from tests.support.videos import ANN, BOB, STRANGER, blank, encode, frames_of, write_pictures


def test_the_demo_names_its_unseen_clip_and_shows_its_commands(cli, tmp_path):
    outcome = cli("demo", "--out", tmp_path, "--json")
    train, evaluate, classify, scan, index, find = outcome.json["steps"]
    assert "made from stills" in outcome.err
    assert train["command"].startswith("pml-face train ")
    assert evaluate["result"]["methods"]["auto"]["rank1"] > 0.9
    assert classify["result"][0]["person"] == outcome.json["expected"]
    assert [each["person"] for each in scan["result"]] == ["s06", "s11", "s22", None, "s06"]
    assert index["result"]["videos"] == 19
    matched = defaultdict(list)
    for each in find["result"]:
        if each["match"]:
            matched[Path(each["video"])] += range(round(each["start"]), round(each["end"]))
    assert sorted(matched.pop(tmp_path / "meeting.mp4")) == [*range(5), *range(10, 14)]
    assert set(matched) == set((tmp_path / "people" / outcome.json["expected"]).iterdir())
    assert "Who appears when" in (tmp_path / "scan.html").read_text("utf-8")


def test_the_demo_leaves_other_peoples_folders_alone(cli, tmp_path):
    (tmp_path / "people.pml").write_text("mine")
    assert cli("demo", "--out", tmp_path).fails(1, "already holds other files")


def test_classify_answers_in_order_and_a_bad_clip_stops_no_other(cli, demo_model, demo, tmp_path):
    clips = [demo.probe, tmp_path / "missing.mp4", encode(tmp_path / "blank.mp4", blank(1))]
    clips.append(write_pictures(tmp_path / "stranger", frames_of(STRANGER, 0.2), ".jpg"))
    outcome = cli("classify", demo_model, *clips, "--json", "--top", 3)
    assert outcome.fails(1, "missing.mp4")
    assert [(each["clip"], each["status"]) for each in outcome.json] == list(
        zip(map(str, clips), ["identified", "unreadable", "no-face", "unknown"], strict=True)
    )
    distances = [candidate["distance"] for candidate in outcome.json[0]["candidates"]]
    assert distances == sorted(distances)
    assert len(distances) == 3
    assert cli("classify", demo_model, *clips[2:]).status == 0


def test_train_names_what_it_skips_and_a_second_run_extracts_nothing(
    cli, demo, tmp_path, empty_cache
):
    people = shutil.copytree(demo.people, tmp_path / "people")
    (people / ANN / "broken.mp4").write_text("not a video")
    runs = [
        cli("train", people, "--embedder", "pixels", "--out", tmp_path / n, "--json") for n in "ab"
    ]
    assert [(run.status, run.json["cached"]) for run in runs] == [(0, 0), (0, 18)]
    assert "Skipped" in runs[0].err
    assert runs[0].json["skipped"][0]["clip"].endswith("broken.mp4")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_cropped_input_needs_no_detector(cli, tmp_path):
    for person in (ANN, BOB):
        for photo in range(3):
            crops = [frame[50:130:5, 45:115:5] for frame in frames_of(person, 0.2, (photo,))]
            write_pictures(tmp_path / person / str(photo), crops)
    options = ["--embedder", "pixels", "--gallery-clips", 2, "--methods", "pml", "--json"]
    assert cli("evaluate", tmp_path, "--cropped", *options).json["methods"]["pml"]["rank1"] == 1
    assert cli("evaluate", tmp_path, *options).status == 1

    model, clip = tmp_path / "m.pml", tmp_path / ANN / "0"
    cli("train", tmp_path, "--cropped", "--embedder", "pixels", "--out", model)
    assert "trained with --cropped" in cli("classify", model, clip).err
    assert "Warning" not in cli("classify", model, clip, "--cropped").err


def test_keeping_a_gallery(cli, model_file, demo, tmp_path):
    clip = encode(tmp_path / "new.mp4", frames_of(STRANGER))
    assert cli("enroll", model_file, "007", clip, "--json").json["people"]["007"] == 1
    assert "Renamed" in cli("rename", model_file, "007", "NA").out
    assert cli("refit", model_file, "--method", "pml", "--json").json["enrolled_since_fit"] == 0
    assert cli("classify", model_file, clip, "--json").json[0]["person"] == "NA"
    assert "NA" not in cli("forget", model_file, "NA", "--json").json["people"]
    assert "Method: pml" in cli("info", model_file).out
    assert cli("verify", model_file, clip, demo.probe, "--json").json["same"] is False


def test_counts_come_from_a_file(cli, demo_model, demo, tmp_path):
    (tmp_path / "counts.csv").write_text(f"Person;Count\n{BOB};1\n{ANN};1\n")
    clips = [demo.people / ANN / "clip1.mp4", demo.probe]
    answers = cli(
        "classify", demo_model, *clips, "--balanced", "--counts", tmp_path / "counts.csv", "--json"
    )
    assert sorted(each["person"] for each in answers.json) == [ANN, BOB]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train nowhere --out m", 1, "no such folder"),
        ("train empty --out m", 1, "no clips found"),
        ("train one --out m", 1, "at least two people"),
        ("train set --out set", 2, "is a folder"),
        ("train set --out m --method pmll", 2, "did you mean 'pml'"),
        ("train set --out m --embedder hogg", 2, "did you mean 'hog'"),
        ("train set --out m --rank 0", 2, "rank"),
        ("train set --out m --embedder hog --weights w", 2, "no use for --weights"),
        ("train set", 2, "--out"),
        ("evaluate set --model m --splits 3", 2, "--splits has no meaning with --model"),
        ("scan m v.mp4 --csv v.mp4", 2, "already in use"),
        ("classify m", 2, "at least one clip"),
        ("clasify m", 2, "clasify"),
    ],
)
def test_mistakes_get_one_clear_line(cli, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    write_npy(synthetic(), tmp_path / "set"), write_npy(synthetic(people=1), tmp_path / "one")
    (tmp_path / "empty").mkdir()
    outcome = cli(*arguments.split())
    assert outcome.fails(status, message)
    assert outcome.err.count("\n") == 1


def imported_by(*arguments):
    code = "import sys; from pml_face.cli import main; assert not main(); print(*sys.modules)"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "torch"}


@pytest.mark.parametrize("command", ["classify", "scan"])
def test_a_warm_run_imports_no_training_library(command, demo_model, demo):
    imported = imported_by(command, demo_model, demo.probe, "--no-cache", "--device", "cpu")
    assert "onnxruntime" in imported
    assert not imported & {"torch", "pymanopt", "sklearn", "scipy", "matplotlib"}


def test_the_default_networks_never_need_torch(models, demo, tmp_path, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))
    archive, options = tmp_path / "a.pmla", ["--device", "cpu", "--jobs", "1", "--no-cache"]
    for command in (
        ["train", demo.people, "--out", tmp_path / "m.pml", "--method", "pml", *options],
        ["scan", tmp_path / "m.pml", demo.probe, *options],
        ["index", archive, demo.probe, *options],
        ["label", archive, "Ann", "g1"],
        ["find", archive, demo.probe, *options],
    ):
        assert "torch" not in imported_by(*command), command[0]


def test_redirected_output_holds_any_name_in_any_locale(cli, model_file):
    cli("rename", model_file, ANN, "Łukasz")
    locale = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*PML_FACE, "info", model_file], env=locale, capture_output=True)
    assert (done.returncode, "Łukasz" in done.stdout.decode()) == (0, True)


def test_wildcards_are_expanded_for_shells_that_do_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a[1].mp4", "b.mp4", "Who"):
        Path(name).touch()
    typed = ["index", "a.pmla", "*.mp4", "a[1].*", "*.avi", "--exclude", "*.mp4"]
    assert expanded(typed) == [*typed[:2], "a[1].mp4", "b.mp4", "a[1].mp4", *typed[4:]]
    assert expanded(["enroll", "m.pml", "Wh?", "?.mp4"]) == ["enroll", "m.pml", "Wh?", "b.mp4"]
