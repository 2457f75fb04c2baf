import os
import shutil
import time

import numpy as np
import pytest

from pml_face import Clip, Recognizer
from pml_face.datasets import load_dataset
from pml_face.extraction import Extractor, cache
from pml_face.settings import Extraction, Reading
from pml_face.timeline import scan
from tests.support.videos import ANN

pytestmark = pytest.mark.usefixtures("empty_cache")


def read(path, reading=None, start=None, **settings):
    """The features, and whether they had to be extracted."""
    extractor = Extractor(Extraction(**{"embedder": "hog"} | settings), reading or Reading())
    return extractor.features([Clip(path, start)])[0].features, bool(extractor.extracted)


def test_content_is_the_key_and_not_the_name(demo, tmp_path):
    first, was_extracted = read(demo.probe)
    again, is_extracted = read(shutil.copy(demo.probe, tmp_path / "moved.mp4"))
    assert (was_extracted, is_extracted) == (True, False)
    assert np.array_equal(first, again)


def test_a_clip_overwritten_under_the_same_name_and_date_is_extracted_again(demo, tmp_path):
    path = tmp_path / "clip.mp4"
    for source in (demo.probe, demo.scene):
        shutil.copy(source, path)
        os.utime(path, (0, 0))
        assert read(path)[1]


@pytest.mark.parametrize(
    "change",
    [
        {"fps": 2},
        {"embedder": "pixels"},
        {"min_face": 40},
        {"start": 1},
        {"reading": Reading(cropped=True)},
        {"reading": Reading(cache=False)},
    ],
)
def test_whatever_affects_features_is_in_the_key(demo, change):
    read(demo.probe)
    assert read(demo.probe, **change)[1]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-30], lambda b: b[:5000] + b"\xff" * 8 + b[5008:]]
)
def test_a_damaged_entry_is_recomputed(demo, empty_cache, damage):
    first, _ = read(demo.probe)
    (entry,) = empty_cache.glob("*/*.zip")
    entry.write_bytes(damage(entry.read_bytes()))
    again, is_extracted = read(demo.probe)
    assert is_extracted
    assert np.array_equal(first, again)


def test_users_can_see_and_clear_it_and_lose_nothing_else(cli, demo, empty_cache):
    read(demo.probe)
    (empty_cache / "mine.txt").write_text("keep")
    assert cli("cache", "info", "--json").json["clips"] == 1
    assert "of 1 clip" in cli("cache", "clear").out
    assert [path.name for path in empty_cache.iterdir()] == ["mine.txt"]


def test_exported_features_are_a_data_set_and_names_steer_nothing(cli, demo, tmp_path):
    (tmp_path / "set.csv").write_text(f"path,person\n{demo.probe},../../up\n{demo.probe},=A\n")
    out = tmp_path / "deep/out"
    assert cli("extract", tmp_path / "set.csv", "--embedder", "hog", "--out", out).status == 0
    entries = load_dataset(out / "dataset.csv")
    assert [entry.person for entry in entries] == ["../../up", "=A"]
    assert {path.parent.parent for path in tmp_path.rglob("*.npy")} == {out}
    assert np.array_equal(np.load(entries[0].clip.path), read(demo.probe)[0])


@pytest.mark.parametrize("flags", [[], ["--no-cache"]])
def test_a_cache_that_cannot_be_made_costs_only_a_warning(
    cli, demo_model, demo, tmp_path, monkeypatch, flags
):
    (tmp_path / "file").touch()  # unlike permissions, this stops root too
    monkeypatch.setenv("PML_FACE_CACHE", str(tmp_path / "file/cache"))
    outcome = cli("classify", demo_model, demo.probe, "--json", *flags)
    assert (outcome.status, outcome.json[0]["person"]) == (0, ANN)
    assert outcome.err.count("Warning: The cache") == 1


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_cache_cleared_in_mid_run_changes_no_answer(recognizer, demo, is_warm):
    wanted = list(scan(Recognizer(recognizer.model, Reading(cache=is_warm)), demo.scene))
    intervals = scan(recognizer, demo.scene)
    first = next(intervals)
    cache.clear()
    assert [first, *intervals] == wanted


def test_a_cache_cleared_before_a_clips_turn_changes_no_answer(recognizer, demo):
    clips = [Clip(demo.probe), Clip(demo.scene)]
    recognizer.extractor.features(clips)
    counts = []
    for _, stream in recognizer.extractor.tracks(clips):
        cache.clear()
        counts.append(sum(len(batch.tracks) for batch in stream))
    assert min(counts) > 0


def test_features_expire_once_they_have_gone_unused(demo, empty_cache):
    old, used = demo.probe, demo.scene
    read(old), read(used)
    for file in empty_cache.glob("pml-features/*"):
        os.utime(file, (0, time.time() - 31 * 86_400))
    assert (read(used)[1], cache.usage().clips, read(old)[1]) == (False, 1, True)


def test_the_least_recently_used_features_go_beyond_the_size_limit(demo, cli, monkeypatch):
    read(demo.scene)
    monkeypatch.setenv("PML_FACE_CACHE_GB", str((cache.usage().feature_bytes + 100) / 1e9))
    assert [read(demo.probe)[1], read(demo.probe)[1], cache.usage().clips] == [True, False, 1]
    monkeypatch.setenv("PML_FACE_CACHE_GB", "plenty")
    assert cli("cache", "info").fails(2, "PML_FACE_CACHE_GB")
