import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import loky.backend.queues
import numpy as np
import pytest
from distributed import Client

from pml_face import Clip
from pml_face.datasets import load_dataset
from pml_face.extraction import Extractor, workers
from pml_face.extraction.export import extract
from pml_face.media.video import Video
from pml_face.networks.device import usable_cores
from pml_face.settings import Extraction, Reading
from tests.support.commands import wait_until
from tests.support.videos import ANN


def assert_same(found, wanted):
    assert [each.clip.name for each in found.examples] == [e.clip.name for e in wanted.examples]
    for a, b in zip(found.examples, wanted.examples, strict=True):
        np.testing.assert_allclose(a.clip.features, b.clip.features, atol=1e-5)


def test_jobs_give_the_same_features_and_name_a_bad_clip(demo, demo_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.mp4").write_text("not a video")
    entries = load_dataset({"bad": ["bad.mp4"]}) + load_dataset(demo.people)
    parallel = extract(entries, embedder="hog", jobs=2, cache=False)
    assert_same(parallel, extract(entries, embedder="hog", jobs=1))
    assert [error.clip for error in parallel.skipped] == ["bad.mp4"]


@pytest.fixture
def cluster(tmp_path, demo_model):
    """A real scheduler and two worker processes, on loopback."""
    contact = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"]]
    commands += [["worker", "--nthreads", "1", "--no-nanny", "--name", name] for name in "ab"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *common, "--scheduler-file", contact]
        )
        for command in commands
    ]
    try:
        address = json.loads(wait_until(lambda: contact.exists() and contact.read_text()))[
            "address"
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_loses_nothing_when_a_worker_is_killed(cluster, demo, cli, demo_model):
    client, doomed = cluster
    address, entries = client.scheduler.address, load_dataset(demo.people) * 3
    with ThreadPoolExecutor(1) as background:
        run = background.submit(extract, entries, embedder="hog", scheduler=address, cache=False)
        wait_until(lambda: all(client.processing().values()))
        doomed.kill()
        assert not run.done()
        assert_same(run.result(120), extract(entries, embedder="hog"))
    assert len(client.nthreads()) == 1

    spread = cli(
        "scan", demo_model, demo.scene, "--json", "--scheduler", address, "--no-cache"
    ).json
    local = cli("scan", demo_model, demo.scene, "--json").json
    assert [(i["person"], i["start"]) for i in spread] == [(i["person"], i["start"]) for i in local]


def test_a_finished_clip_is_cached_without_waiting_its_turn(demo, empty_cache, monkeypatch):
    def slow_first(spec, fingerprints, threads, clip, first, stop):
        if clip.path == demo.scene:
            wait_until(lambda: list(empty_cache.glob("*/*.zip")))
        return list(spec.finder().observe(clip, first, stop))

    monkeypatch.setattr(workers, "observe_in_worker", slow_first)
    monkeypatch.setattr(workers, "local_processes", lambda jobs, _: ThreadPoolExecutor(jobs))
    assert extract({"a": [demo.scene, demo.probe]}, embedder="hog", jobs=2).extracted == 2
    assert len(list(empty_cache.glob("*/*.zip"))) == 2


def test_a_task_that_kills_its_process_stops_no_other():
    tasks = {number: partial(abs, -number) for number in range(6)} | {2: partial(os._exit, 1)}
    outcomes = dict(workers.run_each(partial(workers.local_processes, 2, 1), tasks, at_once=3))
    assert "died" in outcomes.pop(2).reason
    assert outcomes == {number: number for number in (0, 1, 3, 4, 5)}


@pytest.mark.parametrize("fault", [MemoryError(), RuntimeError("odd"), OSError(5, "I/O error")])
@pytest.mark.parametrize("command", ["classify", "scan"])
def test_whatever_goes_wrong_with_one_clip_stops_no_other(
    cli, demo_model, demo, monkeypatch, command, fault
):
    def upright(video, frame, plain=Video.upright):
        if frame.width > frame.height:
            raise fault
        return plain(video, frame)

    monkeypatch.setattr(Video, "upright", upright)
    outcome = cli(command, demo_model, demo.scene, demo.probe, "--json", "--no-cache")
    assert outcome.fails(1, "meeting.mp4")
    assert outcome.json[-1]["person"] == ANN


def test_a_containers_quota_limits_the_cores(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    assert usable_cores() == 1


def test_no_thread_of_a_pool_outlasts_it_to_be_reported_as_a_leak(monkeypatch):
    feed = loky.backend.queues.Queue._feed
    slowly = staticmethod(lambda *arguments: (feed(*arguments), time.sleep(0.3)))
    monkeypatch.setattr(loky.backend.queues.Queue, "_feed", slowly)
    before = set(threading.enumerate())
    with workers.local_processes(1, 1) as pool:
        assert pool.submit(abs, -1).result() == 1
    assert set(threading.enumerate()) <= before


def test_a_lock_that_a_library_makes_in_a_worker_is_not_reported_as_a_leak():
    script = (
        "import multiprocessing; from pml_face.extraction import workers\n"
        "def lock(): multiprocessing.held = multiprocessing.RLock()\n"
        "with workers.local_processes(1, 1) as pool: pool.submit(lock).result()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr == b""


def test_software_reads_again_what_a_gpus_decoder_failed_on(demo, demo_model, monkeypatch):
    finder = Extractor(Extraction(embedder="hog"), Reading()).finder
    on_gpu = replace(finder, device=replace(finder.device, decodes=True))
    wanted = [each.time for each in finder.observe(Clip(demo.probe))]

    def fail_midway(video, gpu):
        packets = iter(range(5))
        monkeypatch.setattr(video, "_is_over", lambda: next(packets, None) is None)

    monkeypatch.setattr(Video, "decode_on", fail_midway)
    assert len(list(on_gpu.observe(Clip(demo.probe)))) < len(wanted)
    monkeypatch.setattr(workers, "_finder", lambda *_: on_gpu)
    found = workers.observe_in_worker(None, {}, 1, Clip(demo.probe), 0, None)
    assert [each.time for each in found] == wanted
