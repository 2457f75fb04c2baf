"""The edits of the Redact page in the copies that the command writes."""

import json

import pytest

from pml_face import Archive, Clip
from pml_face.archive.redaction_edits import RedactionEdits
from pml_face.redaction.face_search import every_frame
from tests.support.archives import track_in
from tests.support.videos import ANN, encode, frames_of, remux

CLICK = {"time": 0.2, "x": 0.5, "y": 0.5}


@pytest.fixture
def edited(tmp_path, sface, models, monkeypatch, cli):
    """A function that saves edits, redacts their video in another container, and returns both."""
    monkeypatch.setenv("PML_FACE_MODELS", str(models))
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(indexed := encode(tmp_path / "ann.mp4", frames_of(ANN)))
    archive.label("Ann", track_in(archive, "ann").track)
    remux(indexed, source := tmp_path / "ann.mkv")

    def redacted(*flags, **edits):
        archive.save_redaction_edits("v1", RedactionEdits(**edits))
        given = ["--out", tmp_path / "copy.mp4", "--people", archive.path, "--force", "--json"]
        run = cli("redact", source, *given, *flags)
        return json.loads(run.out)[0], run.err

    return redacted


def test_a_saved_box_and_a_hidden_face_are_covered_though_the_person_is_kept(edited):
    assert edited("--keep", "Ann")[0]["visible"]
    box = {"box": (0, 0, 0.1, 0.1), "start": 0.3, "held": None}
    copy, _ = edited("--keep", "Ann", add=[box], decisions=[CLICK | {"action": "hide"}])
    assert copy["visible"] == []
    first, *_, last = every_frame(Clip(copy["out"]))
    assert abs(last.image[:12, :12].astype(int) - 40).max() < 4
    assert abs(first.image[:12, :12].mean() - 40) > 4
    assert [each["start"] for each in copy["doubts"] if "holds still" in each["reason"]] == [0.3]


@pytest.mark.parametrize("action", ["keep", "delete"])
def test_no_saved_edit_shows_a_face_and_the_user_is_told_so(edited, action):
    copy, said = edited(keep=["Ann"], decisions=[CLICK | {"action": action}])
    assert (copy["visible"], copy["covered_frames"]) == ([], copy["frames"])
    assert "left out 1 saved edit" in said
