"""Real processes, killed, interrupted, starved of disk and run at once."""

import json
import os
import signal
import subprocess

import pytest

from pml_face import Recognizer
from tests.support.commands import PML_FACE, after, start, wait_until, with_room
from tests.support.videos import ANN

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_training_keeps_the_old_model_and_its_progress(
    cli, demo, model_file, empty_cache, how, jobs
):
    old, arguments = model_file.read_bytes(), ["train", demo.people, "--embedder", "pixels"]
    process = start(*arguments, "--out", model_file, "--jobs", jobs)
    wait_until(lambda: len(list(empty_cache.glob("*/*.zip"))) >= 3)
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C reaches workers too
    errors = process.communicate(timeout=120)[1]  # returns only once no worker holds the pipe
    if how == signal.SIGINT:
        assert (process.returncode, "Traceback" in errors) == (130, False)
    assert model_file.read_bytes() == old
    assert cli(*arguments, "--out", model_file, "--json").json["cached"] >= 3


def test_an_interrupt_whose_clean_up_fails_is_not_taken_for_a_bad_clip(
    cli, demo, model_file, monkeypatch
):
    def interrupted(*_):
        try:
            raise KeyboardInterrupt
        finally:
            raise ValueError("generator already executing")

    old = model_file.read_bytes()
    monkeypatch.setattr("pml_face.tracking.finder.read_frames", interrupted)
    arguments = ["--embedder", "pixels", "--no-cache", "--jobs", 1, "--out", model_file]
    assert cli("train", demo.people, *arguments).fails(130, "interrupted")
    assert model_file.read_bytes() == old


def test_a_kill_while_saving_leaves_the_old_model_and_the_next_save_tidies_up(
    cli, model_file, demo
):
    old = model_file.read_bytes()
    die = after("import os; os.fsync = lambda _: os.kill(os.getpid(), 9)")
    assert start("enroll", model_file, "New", demo.probe, "--no-cache", command=die).wait() == -9
    assert model_file.read_bytes() == old
    assert list(model_file.parent.glob(".*.part"))
    assert cli("enroll", model_file, "New", demo.probe).status == 0
    assert not list(model_file.parent.glob(".*.part"))


@pytest.mark.parametrize("room", [1000, 500_000], ids=["for the cache", "for the model"])
def test_a_full_disk_gets_one_line_and_loses_nothing(model_file, demo, empty_cache, room):
    old = model_file.read_bytes()
    process = start("enroll", model_file, "New", demo.probe, command=with_room(room))
    assert process.communicate()[1].splitlines()[-1].endswith("File too large")
    assert process.returncode == 1
    assert model_file.read_bytes() == old
    assert not list(model_file.parent.rglob(".*.part"))


def test_enrolments_at_once_all_take_effect(model_file, demo):
    processes = [start("enroll", model_file, name, demo.probe, "--no-cache") for name in "ABC"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert {"A", "B", "C"} <= set(Recognizer.load(model_file).people)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_full_cache_costs_only_a_warning(demo_model, demo, empty_cache, jobs):
    arguments = ["classify", demo_model, demo.probe, demo.probe, "--jobs", jobs, "--json"]
    answers, errors = start(*arguments, command=with_room(1000)).communicate()
    assert [each["person"] for each in json.loads(answers)] == [ANN, ANN]
    assert errors.count("cannot be written (File too large)") == 1


def test_a_full_disk_while_annotating_names_the_copy(demo_model, demo, tmp_path):
    arguments = ["scan", demo_model, demo.scene, "--no-cache", "--annotate", tmp_path]
    errors = start(*arguments, command=with_room(5000)).communicate()[1]
    assert errors.splitlines()[-1] == f"Error: {tmp_path}/meeting.annotated.mp4: File too large"
    assert not list(tmp_path.iterdir())


def test_nothing_reports_home_or_is_written_outside_the_cache(demo, tmp_path):
    """ONNX Runtime keeps a device identifier in the home folder when its telemetry is on."""
    (home := tmp_path / "home").mkdir()
    bare = {key: value for key, value in os.environ.items() if key.startswith(("PATH", "PYTHON"))}
    bare["HOME"] = str(home)
    for arguments in (
        ["train", demo.people, "--embedder", "hog", "--jobs", "2", "--out", "m.pml"],
        ["scan", "m.pml", demo.probe, "--annotate", "."],
    ):
        subprocess.run([*PML_FACE, *arguments], env=bare, cwd=tmp_path, check=True)
    written = {path.relative_to(home).parts[-2:] for path in home.rglob("*") if path.is_file()}
    assert {folder for folder, _ in written} - {"matplotlib"} == {
        "pml-digests",
        "pml-features",
        "pml-networks",
    }
