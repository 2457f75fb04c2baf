"""One video in segments: spread over jobs, resumed, and planned by its duration."""

import hashlib
import os
import time

import numpy as np
import pytest

from pml_face import Clip
from pml_face.cli.demo_videos import Role, film
from pml_face.extraction import Extractor, tasks
from pml_face.extraction.segment_source import SegmentSource
from pml_face.extraction.tasks import plan, share_cores
from pml_face.files import digests
from pml_face.settings import Extraction, Reading
from pml_face.tracking.finder import FaceFinder
from pml_face.tracking.segments import Segments
from tests.support.videos import ANN, BOB, encode

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """Four segments at two frames a second. The third holds no frame at all."""
    frames = list(film([Role(ANN, (8,), 11, 13), Role(BOB, (8,), 20, 26)]))
    times = [n / 2 + (70 if n >= 230 else 0) for n in range(len(frames))]
    return encode(tmp_path_factory.mktemp("long") / "v.mp4", frames, times=times)


def read(video, **reading):
    extractor = Extractor(Extraction(embedder="hog"), Reading(**reading))
    streams = extractor.tracks([Clip(video)])
    return [track for _, stream in streams for batch in stream for track in batch.tracks]


def assert_same(found, wanted):
    assert [track.times.tolist() for track in found] == [track.times.tolist() for track in wanted]
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a.features, b.features, atol=1e-5)


@pytest.mark.parametrize("cache", [False, True])
def test_jobs_share_one_video_and_give_the_same_tracks(long_video, caplog, monkeypatch, cache):
    alone = read(long_video, jobs=1, cache=False)
    assert (alone[0].start, alone[0].end) == (55, 65)  # across two segments
    caplog.set_level("INFO")
    monkeypatch.delattr(FaceFinder, "observe")  # in this process
    assert_same(read(long_video, jobs=2, cache=cache), alone)
    assert "1 clip on cpu (2 jobs)" in caplog.text


def test_an_interrupted_video_resumes_at_its_unfinished_segment(long_video, monkeypatch):
    wanted = read(long_video, jobs=1, cache=False)
    streams = Extractor(Extraction(embedder="hog"), Reading(jobs=1)).tracks([Clip(long_video)])
    next(batch for batch in next(streams)[1] if batch.reached > 70)
    starts, observe = [], FaceFinder.observe
    monkeypatch.setattr(FaceFinder, "observe", lambda *a: starts.append(a[2]) or observe(*a))
    assert_same(read(long_video, jobs=1), wanted)
    assert_same(read(long_video, jobs=1), wanted)
    assert starts == [1]


def test_jobs_are_planned_by_duration(long_video, demo, monkeypatch):
    def jobs(*videos):
        tasks = [t for v in videos for t in plan(SegmentSource(Segments(Clip(v), 5), None))]
        return share_cores(tasks, None)

    monkeypatch.setattr(tasks, "usable_cores", lambda: 16)
    assert jobs(*[demo.probe] * 5) == (1, 16)
    assert jobs(*[next(demo.people.glob("*/*"))] * 10) == (1, 16)
    assert jobs(long_video) == (4, 4)
    assert jobs(*[long_video] * 5) == (16, 1)
    monkeypatch.setattr(tasks, "usable_cores", lambda: 2)
    assert jobs(long_video) == (1, 2)
    assert jobs(*[long_video] * 2) == (2, 1)


def test_an_unchanged_file_is_not_hashed_again_by_a_later_run(tmp_path, monkeypatch):
    path, reads, plain = tmp_path / "v.mp4", [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: reads.append(a) or plain(*a))
    for content in (b"one", b"two"):
        path.write_bytes(content)
        os.utime(path, (0, 0))
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda: path.stat().st_ctime_ns + 10**10)
            for _ in range(3):
                digests._cached_digest.cache_clear()
                assert digests.file_digest(path) == hashlib.sha256(content).hexdigest()
        time.sleep(0.02)
    assert len(reads) == 2
