"""Shared fixtures. No test reaches the network or the user's own cache."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import requests

from pml_face import Archive, Recognizer
from pml_face.archive import settings
from pml_face.cli import main
from pml_face.cli.demo_data import make_demo
from pml_face.faces.detectors import DETECTORS
from pml_face.faces.embedders import EMBEDDERS
from pml_face.identity import Strangers
from pml_face.networks.published import SFACE
from tests.support.archives import copy_footage
from tests.support.commands import Outcome
from tests.support.embedder import CALIBRATED, Calibrated
from tests.support.templates import KNOWN

FACENET_WEIGHTS = os.environ.get("PML_FACE_WEIGHTS")
MODELS = os.environ.get("PML_FACE_MODELS")
os.environ["HF_HUB_OFFLINE"] = "1"
# A run in the background ignores Ctrl-C, and the commands that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
EMBEDDERS[CALIBRATED] = Calibrated


def need(available, what):
    """Skip for want of something optional, unless the run was promised to have it all."""
    if not available:
        (pytest.fail if os.environ.get("PML_FACE_REQUIRE_ALL") else pytest.skip)(f"needs {what}")
    return available


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    def loopback_only(url, get=requests.get, **options):
        if not url.startswith("http://127.0.0.1:"):
            raise requests.ConnectionError("tests download nothing")
        return get(url, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PML_FACE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        patch.delenv("PML_FACE_WEIGHTS", raising=False)
        patch.delenv("PML_FACE_MODELS", raising=False)
        patch.setattr(requests, "get", loopback_only)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch, demo_model):
    """A cache with the detector's networks and no features."""
    folder = tmp_path / "cache"
    networks = Path(os.environ["PML_FACE_CACHE"], "pml-networks")
    shutil.copytree(
        networks, folder / networks.name, ignore=shutil.ignore_patterns("face*", "*face-*")
    )
    monkeypatch.setenv("PML_FACE_CACHE", str(folder))
    return folder


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory, isolated):
    return make_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="session")
def demo_model(demo):
    path = demo.people.parent / "people.pml"
    Recognizer.train(demo.people, embedder="hog", jobs=1).save(path)
    return path


@pytest.fixture
def model_file(demo_model, tmp_path):
    """A copy of the demo's model that a test may change."""
    return Path(shutil.copy(demo_model, tmp_path / "people.pml"))


@pytest.fixture
def recognizer(demo_model):
    return Recognizer.load(demo_model)


@pytest.fixture
def footage(demo, tmp_path):
    """A folder with the demo's scene, and two clips each of ANN, BOB and CAT."""
    return copy_footage(demo, tmp_path / "footage")


@pytest.fixture
def archive(footage, demo_model):
    """That folder's archive, with no labels. It names by a calibration, as with SFace."""
    made = Archive.create(footage.parent / "videos.pmla", embedder=CALIBRATED, jobs=1)
    made.index(footage)
    return made


@pytest.fixture
def hog_archive(footage, demo_model):
    """One that learns its threshold from the labels, and that other processes can index into.

    It takes the place of `archive`, so a test cannot have both.
    """
    made = Archive.create(footage.parent / "videos.pmla", embedder="hog", jobs=1)
    made.index(footage)
    return made


@pytest.fixture
def made_up_archive(tmp_path, monkeypatch):
    """An empty archive for made-up tracks, whose 128 features have a calibration."""
    known = replace(
        KNOWN, unrecognisable=(0.0,) * 127 + (1.0,), strangers=Strangers(0, 0.1, 0, 0.1)
    )
    monkeypatch.setattr(settings, "calibration_of", lambda _: known)
    return Archive.create(tmp_path / "made-up.pmla", embedder="edgeface")


@pytest.fixture(scope="session")
def data():
    return Path(need(os.environ.get("PML_FACE_TEST_DATA"), "PML_FACE_TEST_DATA")).absolute()


@pytest.fixture(scope="session")
def facenet_weights():
    return need(FACENET_WEIGHTS, "PML_FACE_WEIGHTS")


@pytest.fixture(scope="session")
def models():
    """The folder of published networks."""
    return Path(need(MODELS, "PML_FACE_MODELS")).absolute()


@pytest.fixture(scope="session")
def edgeface(models):
    """The options for EdgeFace with YuNet."""
    files = {"edgeface": models / "edgeface_xs_q.pt", "yunet": models / "yunet_n_dynamic.onnx"}
    return {"embedder": "edgeface", "weights": files}


@pytest.fixture(scope="session")
def sface(models, edgeface):
    """The options for the default networks."""
    files = {"sface": models / SFACE.file_name, "yunet": edgeface["weights"]["yunet"]}
    return {"embedder": "sface", "weights": files}


@pytest.fixture(scope="session", params=["sface", "edgeface", "facenet"])
def networks(request):
    """The options for each face network in turn, with its usual detector."""
    if request.param == "facenet":
        return {"embedder": "facenet", "weights": request.getfixturevalue("facenet_weights")}
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", params=DETECTORS)
def detecting(request):
    """The options for HOG with each detector in turn."""
    options = {"embedder": "hog", "detector": request.param}
    if request.param == "yunet":
        options["weights"] = {"yunet": request.getfixturevalue("edgeface")["weights"]["yunet"]}
    return options


@pytest.fixture(scope="session")
def detector_model(demo, detecting):
    """The demo's model, with each detector in turn."""
    return Recognizer.train(demo.people, jobs=1, **detecting).model


@pytest.fixture(scope="session")
def exiftool():
    """What another reader finds in a file."""
    program = need(shutil.which("exiftool"), "exiftool on PATH")
    return lambda path: json.loads(subprocess.check_output([program, "-j", "-struct", "-n", path]))[
        0
    ]


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Opens a report, and fails the test if it raises an error or asks the network for anything."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not faults
