from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import skimage.feature
import torch
from facenet_pytorch import MTCNN
from numpy.testing import assert_allclose

from pml_face import Clip, Recognizer
from pml_face.arrays import unit_rows
from pml_face.errors import WeightsError
from pml_face.extraction import Extractor
from pml_face.faces import crops
from pml_face.faces.detectors.mtcnn import STAGES, Mtcnn
from pml_face.faces.embedders import EMBEDDERS
from pml_face.networks import device
from pml_face.networks.runtime import export, load_network, networks_folder
from pml_face.networks.torch_network import TorchNetwork
from pml_face.settings import Extraction, Reading
from tests.support.videos import ANN, CAST, frames_of

CPU = device.Device()


def export_network(path, seed):
    torch.manual_seed(seed)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 8, 8), torch.nn.Flatten())
    torch.onnx.export(network, (torch.zeros(1, 3, 112, 112),), path, dynamo=False)
    return network


def test_hog_agrees_with_scikit_image():
    crop = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    ours = EMBEDDERS["hog"](Extraction(), CPU).embed([crop])[0]
    assert (
        ours @ unit_rows(skimage.feature.hog(crop, cells_per_block=(2, 2))) / np.linalg.norm(ours)
        > 0.999
    )


def test_detector_agrees_with_facenet_pytorch(monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # for its own pre-zip files
    image, detector = frames_of()[0], Mtcnn(CPU)
    ((face,),) = detector.detect([image])
    boxes, _, landmarks = MTCNN().detect(image, landmarks=True)
    assert_allclose(face.box, boxes[0].astype(float), atol=6)
    assert_allclose(face.landmarks, landmarks[0].astype(float), atol=3)


def test_alignment_puts_landmarks_on_the_layout():
    turn = 1.5 * np.array([[0.8, 0.6], [-0.6, 0.8]])
    landmarks, image = crops.ARCFACE_LAYOUT * 112 @ turn + [120, 10], np.zeros((300, 300, 3), "u1")
    for x, y in landmarks.round().astype(int):
        image[y - 3 : y + 4, x - 3 : x + 4] = 255
    crop = crops.aligned_crop(
        image, crops.Face(np.zeros(4), landmarks, 1), 112, crops.ARCFACE_LAYOUT
    )
    x, y = (crops.ARCFACE_LAYOUT * 112).round().astype(int).T
    assert crop[y, x].min() > 200


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.name)
def test_runtimes_agree_on_the_detector(stage):
    batch = np.random.default_rng(0).integers(0, 256, (3, stage.side, stage.side, 3), "u1")
    outputs = load_network(stage, CPU)(batch), TorchNetwork(stage, "cpu")(batch)
    for ours, theirs in zip(*outputs, strict=True):
        assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.name)
def test_the_rewritten_detector_equals_the_published_one(stage, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    batch = np.random.default_rng(1).integers(0, 256, (3, stage.side, stage.side, 3), "u1")
    published = replace(stage, build=lambda: getattr(MTCNN(), stage.name.partition("-")[0]))
    outputs = load_network(stage, CPU)(batch), TorchNetwork(published, "cpu")(batch)
    for ours, theirs in zip(*outputs, strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


def test_runtimes_agree_on_facenet_and_the_classifier_is_ignored(facenet_weights, tmp_path):
    torch.save(torch.load(facenet_weights) | {"logits.bias": torch.zeros(9)}, tmp_path / "w.pt")
    plain, official = (
        EMBEDDERS["facenet"](Extraction(), CPU, str(w))
        for w in (facenet_weights, tmp_path / "w.pt")
    )
    faces = frames_of()[::10]
    assert_allclose(
        plain.embed(faces), TorchNetwork(official.blueprint(), "cpu")(np.array(faces))[0], atol=1e-4
    )


def test_a_damaged_export_is_made_again(empty_cache):
    (networks_folder() / f"{STAGES[2].name}.onnx").write_bytes(b"damaged")
    assert len(load_network(STAGES[2], CPU)(np.zeros((1, 48, 48, 3), "u1"))) == 3


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_users_onnx_network_gets_the_scaling_asked_for(tmp_path):
    network, crop = (
        export_network(tmp_path / "n.onnx", 0),
        np.full((112, 112, 3), [10, 20, 30], "u1"),
    )
    settings = Extraction(onnx_mean=10, onnx_std=5, onnx_bgr=True)
    wanted = network(torch.tensor([4.0, 2, 0])[None, :, None, None].expand(1, 3, 112, 112))
    found = EMBEDDERS["onnx"](settings, CPU, str(tmp_path / "n.onnx")).embed([crop])
    assert_allclose(found, wanted.detach(), atol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_finds_its_weights_again_and_refuses_others(tmp_path, demo):
    ours, others = tmp_path / "ours.onnx", tmp_path / "others.onnx"
    export_network(ours, 0), export_network(others, 1)
    Recognizer.train(demo.people, embedder="onnx+hog", weights=f"onnx={ours}").save(tmp_path / "m")
    assert Recognizer.load(tmp_path / "m").classify(demo.probe).person == ANN
    with pytest.raises(WeightsError, match="trained with other onnx weights"):
        Recognizer.load(tmp_path / "m", weights=others).classify(demo.probe)


def test_joined_embedders_have_equal_shares():
    joined, pixels = (
        Extractor(Extraction(embedder=name), Reading()).features([Clip(frames_of()[0])])[0].features
        for name in ("hog+pixels", "pixels")
    )
    assert joined.shape == (1, 1764 + 400)
    assert_allclose(joined[:, 1764:] * np.sqrt(2), pixels, atol=1e-6)


def test_missing_weights_name_both_ways_on(cli, demo, tmp_path):
    assert cli("train", demo.people, "--out", tmp_path / "m").fails(
        1, "--weights FILE", "--embedder hog"
    )


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("embedder", ["facenet", "onnx"])
@pytest.mark.parametrize("kind", ["text", "partial", "code"])
def test_broken_weights_get_one_line_and_run_no_code(cli, demo, tmp_path, embedder, kind):
    weights, proof = tmp_path / "w.pt", tmp_path / "ran"
    torch.save(
        {"last_bn.bias": Payload(str(proof)) if kind == "code" else torch.zeros(512)}, weights
    )
    if kind == "text":
        weights.write_text("not weights")
    outcome = cli(
        "train", demo.people, "--out", tmp_path / "m", "--embedder", embedder, "--weights", weights
    )
    assert outcome.fails(1, "w.pt: not a")
    assert not proof.exists()


def test_a_large_picture_is_searched_in_tiles_with_the_same_result(monkeypatch):
    image, detector = np.tile(frames_of()[0], (2, 3, 1))[:-7], Mtcnn(CPU, min_face=12)
    whole, network, sides = detector.search(image), detector._stages[0], []
    monkeypatch.setattr("pml_face.faces.detectors.mtcnn._TILE", 100)
    detector._stages[0] = lambda batch: sides.extend(batch[0].shape[:2]) or network(batch)
    assert_allclose(np.sort(detector.search(image), axis=0), np.sort(whole, axis=0), atol=1e-3)
    assert max(sides) == 110


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the quantised tensors that torch reads here
def test_edgeface_has_the_weights_that_torch_would_dequantise(edgeface):
    file = edgeface["weights"]["edgeface"]
    module = EMBEDDERS["edgeface"](Extraction(), CPU, str(file)).module()
    weight, bias = torch.load(file)["model.head.fc._packed_params._packed_params"]
    torch.testing.assert_close([*module.head.fc.parameters()], [weight.dequantize(), bias.data])


def test_edgeface_is_the_same_in_torch_and_as_a_users_batched_onnx_file(edgeface, tmp_path):
    built_in = EMBEDDERS["edgeface"](Extraction(), CPU, str(edgeface["weights"]["edgeface"]))
    (tmp_path / "e.onnx").write_bytes(export(built_in.blueprint()))
    users = EMBEDDERS["onnx"](Extraction(), CPU, str(tmp_path / "e.onnx"))
    faces = [built_in.crop(frame, None) for frame in frames_of()[::7]]
    wanted = TorchNetwork(built_in.blueprint(), "cpu")(np.array(faces))[0]
    assert_allclose(built_in.embed(faces), wanted, atol=1e-4)
    assert_allclose(users.embed(faces), wanted, atol=1e-4)


def test_sface_in_int8_is_near_float32_and_ignores_its_batch(sface):
    embedder = EMBEDDERS["sface"](Extraction(), CPU, str(sface["weights"]["sface"]))
    faces = [embedder.crop(frames_of(person, 0.1)[0][20:140, 20:140], None) for person in CAST]
    exact, ours = (
        TorchNetwork(embedder.blueprint(), "cpu")(np.array(faces))[0],
        embedder.embed(faces),
    )
    assert (unit_rows(exact) * unit_rows(ours)).sum(axis=1).min() > 0.995
    assert np.array_equal(embedder.embed(faces[3:4])[0], ours[3])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("axes", "calls"), [({"x": {0: "n"}}, 1), (None, 3)])
def test_a_users_network_is_batched_where_its_file_allows(tmp_path, monkeypatch, axes, calls):
    path, network = tmp_path / "n.onnx", torch.nn.Conv2d(3, 4, 112)
    example = (torch.zeros(1, 3, 112, 112),)
    torch.onnx.export(network, example, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    embedder, seen = EMBEDDERS["onnx"](Extraction(), CPU, str(path)), []
    faces = [embedder.crop(frame, None) for frame in frames_of()[::7]]
    alone = np.vstack([embedder.embed([face]) for face in faces])
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *a: seen.append(a) or run(*a))
    assert_allclose(embedder.embed(faces), alone, atol=1e-4)
    assert len(seen) == calls


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("scaling", "warns"), [({}, True), ({"onnx_mean": 0, "onnx_std": 1}, False)]
)
def test_a_network_that_scales_its_own_input_is_pointed_out(tmp_path, caplog, scaling, warns):
    class Scaling(torch.nn.Module):
        def forward(self, images):
            return ((images - 127.5) * 0.0078125).mean((2, 3))

    torch.onnx.export(Scaling(), (torch.zeros(1, 3, 112, 112),), tmp_path / "n.onnx", dynamo=False)
    EMBEDDERS["onnx"](Extraction(**scaling), CPU, str(tmp_path / "n.onnx")).fingerprint()
    assert ("scaled twice" in caplog.text) == warns
