"""The GPU's whole path, with a server that computes on CPU tensors, and the choice of device."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import AuthenticationError, Pipe
from multiprocessing.connection import Client
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pml_face import Recognizer
from pml_face.errors import ResourceError, WeightsError
from pml_face.extraction import tasks
from pml_face.faces.detectors import DETECTORS
from pml_face.faces.detectors.mtcnn import STAGES
from pml_face.faces.detectors.yunet import YuNet
from pml_face.networks import device, gpu_client
from pml_face.networks.device import Device
from pml_face.networks.gpu_channel import Channel
from pml_face.networks.gpu_client import GpuServer
from pml_face.networks.gpu_server import Server
from pml_face.networks.runtime import load_network
from pml_face.networks.torch_network import TorchNetwork
from pml_face.timeline import scan
from tests.support.commands import wait_until
from tests.support.videos import ANN, frames_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the GPU server needs Linux")
GPU, SIZES = Device("cuda"), [(2, 24), (1, 400), (3, 24)]


@pytest.fixture(scope="module")
def server_on_the_cpu(demo_model):
    process, server = gpu_client.start_server("cpu")
    yield process, server
    process.communicate()


@pytest.fixture
def has_driver(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: True)


@pytest.fixture
def gpu(has_driver, server_on_the_cpu, monkeypatch):
    monkeypatch.setitem(gpu_client.RUNNING, "cuda", server_on_the_cpu)


@pytest.fixture
def every_job_is_long(monkeypatch):
    monkeypatch.setattr(tasks, "SECONDS_WORTH_A_GPU", 0)


@pytest.fixture(scope="module")
def model(demo, sface, tmp_path_factory):
    path = tmp_path_factory.mktemp("gpu") / "m.pml"
    Recognizer.train(demo.people, jobs=1, **sface).save(path)
    return path


def named(intervals):
    return sorted((each.start, each.end, each.person or "") for each in intervals)


@pytest.mark.usefixtures("gpu")
def test_a_gpu_gives_the_names_that_the_cpu_gives(model, demo):
    on_cpu, on_gpu = (
        named(scan(Recognizer.load(model, device=name, cache=False), demo.scene))
        for name in ("cpu", "cuda")
    )
    assert on_gpu == on_cpu
    assert len({person for *_, person in on_cpu}) > 2


@pytest.mark.usefixtures("gpu")
def test_a_batch_of_pictures_equals_one_picture_at_a_time(detecting):
    images = [*frames_of()[::5], np.zeros((160, 160, 3), "u1")]
    kind, weights = DETECTORS[detecting["detector"]], detecting.get("weights", {}).get("yunet")
    on_cpu, on_gpu = (kind(each, weights=weights).detect(images) for each in (Device(), GPU))
    assert list(map(len, on_gpu)) == list(map(len, on_cpu)) == [1] * 4 + [0]
    for (ours,), (theirs,) in zip(on_gpu[:4], on_cpu[:4], strict=True):
        assert_allclose(ours.landmarks, theirs.landmarks, atol=0.01)


@pytest.mark.usefixtures("gpu")
def test_threads_each_get_their_own_answers():
    images = np.random.default_rng(0).integers(0, 256, (12, 3, 24, 24, 3), "u1")
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(load_network(STAGES[1], GPU), images))
    for ours, theirs in zip(found, map(load_network(STAGES[1], Device()), images), strict=True):
        assert_allclose(ours[0], theirs[0], atol=1e-4)


def test_waiting_requests_of_a_kind_run_as_one_batch(monkeypatch):
    batches, joined = [], TorchNetwork.joined
    monkeypatch.setattr(
        TorchNetwork, "joined", lambda self, own: batches.append(len(own)) or joined(self, own)
    )
    ends = [Pipe() for _ in range(3)]
    clients = [Channel.offered(ours) for ours, _ in ends]
    served, server = [Channel.accepted(theirs) for _, theirs in ends], Server("cpu")
    server.answer([(served[0], STAGES[0])])
    name, random = clients[0].connection.recv(), np.random.default_rng(0)
    images = [random.integers(0, 256, (n, side, side, 3), "u1") for n, side in SIZES]
    for client, own in zip(clients, images, strict=True):
        client.write([own])
    server.answer((each, (name, own.shape)) for each, own in zip(served, images, strict=True))
    assert batches == [2, 1]
    for client, own in zip(clients, images, strict=True):
        found = client.arrays(client.connection.recv())
        assert_allclose(found[0], load_network(STAGES[0], Device())(own)[0], atol=1e-4)


@pytest.mark.usefixtures("gpu")
def test_errors_come_back_by_their_kind_and_the_server_goes_on(models):
    with pytest.raises(WeightsError, match="not a YuNet"):
        YuNet(GPU, weights=str(models / "scrfd_2.5g.onnx")).detect(frames_of()[:1])
    network = load_network(STAGES[1], GPU)
    with pytest.raises(ResourceError, match="try --device cpu"):
        network(np.zeros((1, 5, 5, 3), "u1"))
    assert len(network(np.zeros((2, 24, 24, 3), "u1"))[0]) == 2


def test_the_server_answers_only_to_its_key(server_on_the_cpu):
    _, server = server_on_the_cpu
    with pytest.raises(AuthenticationError):
        Client(server.address, authkey=b"another")
    assert server.check() is None


def test_the_server_ends_with_its_parent_and_leaves_no_file():
    script = "from pml_face.networks.gpu_client import *; print(start_server('cpu')[1].address)"
    folder = Path(subprocess.check_output([sys.executable, "-c", script], text=True)).parent
    assert wait_until(lambda: not folder.exists())


def test_a_server_that_died_is_reported_and_then_replaced(monkeypatch):
    monkeypatch.setattr(gpu_client, "RUNNING", {})
    dead = GpuServer.of(GPU)
    (process := gpu_client.RUNNING["cuda"][0]).communicate()
    with pytest.raises(ResourceError, match="died"):
        dead.check()
    assert GpuServer.of(GPU) != dead
    assert gpu_client.RUNNING["cuda"][0] is not process
    gpu_client.RUNNING["cuda"][0].communicate()


@pytest.mark.usefixtures("has_driver")
def test_auto_starts_no_gpu_for_a_short_job(cli, model, demo, monkeypatch):
    monkeypatch.setattr(gpu_client, "RUNNING", {})
    outcome = cli("classify", model, demo.probe, demo.scene, "--no-cache", "--jobs", 2)
    assert "on cpu (2 jobs)" in outcome.err
    assert not gpu_client.RUNNING


@pytest.mark.usefixtures("gpu", "every_job_is_long")
def test_auto_gives_a_long_job_to_the_gpu_unless_its_networks_gain_nothing(
    cli, model, demo_model, demo
):
    clips = [demo.probe, demo.probe, "--no-cache", "--jobs", 2, "--json"]
    outcome = cli("classify", model, *clips)
    assert "on cuda (2 jobs)" in outcome.err
    assert outcome.json[0]["person"] == ANN
    assert "on cpu (2 jobs)" in cli("classify", demo_model, *clips).err


@pytest.mark.usefixtures("has_driver", "every_job_is_long")
def test_a_gpu_that_torch_cannot_use_gives_way_to_the_cpu_unless_it_was_asked_for(
    cli, model, demo, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(gpu_client, "RUNNING", {})
    clips = [demo.probe, demo.probe, "--no-cache", "--jobs", 2, "--json"]
    outcome = cli("classify", model, *clips)
    assert outcome.json[0]["person"] == ANN
    assert outcome.err.count("Warning: Running on the CPU") == 1
    assert cli("classify", model, *clips, "--device", "cuda").fails(1, "cuda is not there")
    gpu_client.RUNNING["cuda"][0].communicate()


def test_a_gpu_is_refused_at_once_without_a_driver(cli, demo_model, demo, monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: False)
    outcome = cli("classify", demo_model, demo.probe, "--device", "cuda:1")
    assert outcome.fails(1, "cuda:1 is not there")


@pytest.mark.usefixtures("has_driver")
def test_work_in_this_process_takes_a_gpu_only_if_it_has_kernels(monkeypatch, caplog):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nfor execution")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    assert device.choose_device("auto").name == "cuda"
    with pytest.raises(ResourceError, match="cuda:1 is not there"):
        device.choose_device("cuda:1")
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert device.choose_device("auto").name == "cpu"
    assert "Running on the CPU" in caplog.text
    with pytest.raises(ResourceError, match="no kernel image"):
        device.choose_device("cuda")


def test_a_server_that_cannot_start_gives_way_to_the_cpu_unless_it_was_asked_for(monkeypatch):
    monkeypatch.setattr(gpu_client, "RUNNING", {})
    monkeypatch.setattr(sys, "executable", "nowhere")
    assert gpu_client.shared(Device("cuda", is_optional=True)) == Device()
    with pytest.raises(ResourceError, match="died"):
        gpu_client.shared(GPU)
