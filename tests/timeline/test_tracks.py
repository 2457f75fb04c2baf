"""`track`, and what a Python user can plug in."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

from pml_face import Archive, Clip, Recognizer
from pml_face.errors import UnreadableClipError, UsageError
from pml_face.faces import Face, crops
from pml_face.media import Frame
from pml_face.media.pictures import encode_jpeg
from pml_face.timeline import scan, track
from tests.support.videos import ANN, BOB, frames_of


def test_track_writes_every_sighting_and_the_rows_of_their_features(cli, demo, tmp_path):
    arguments = [
        "track",
        demo.probe,
        "gone.mp4",
        demo.scene,
        "--embedder",
        "hog",
        "--out",
        tmp_path,
    ]
    outcome = cli(*arguments, "--json")
    assert outcome.fails(1, "gone.mp4")
    with (tmp_path / "faces.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    features = np.load(tmp_path / "features.npy")
    tracks = [each for video in (demo.probe, demo.scene) for each in track(video, embedder="hog")]
    assert (outcome.json["tracks"], outcome.json["sightings"]) == (len(tracks), len(rows))
    for number, each in enumerate(tracks):
        own = [row for row in rows if row["track"] == str(number)]
        sampled = [row for row in own if row["feature_row"]]
        assert [float(row["time"]) for row in own] == pytest.approx(each.times)
        assert [float(row["time"]) for row in sampled] == pytest.approx(each.sample_times)
        assert np.array_equal(features[[int(r["feature_row"]) for r in sampled]], each.features)
        assert all(float(r["left"]) < float(r["nose_x"]) < float(r["right"]) for r in own)
        assert all(0.3 < float(row["quality"]) <= 1 and float(row["score"]) > 0.8 for row in own)


@pytest.mark.parametrize("name", ["faces.csv", "features.npy"])
def test_track_replaces_only_its_own_files_and_never_with_nothing(cli, demo, tmp_path, name):
    flags = ["--embedder", "hog", "--out", tmp_path]
    assert [cli("track", demo.probe, *flags).status for _ in "ab"] == [0, 0]
    before = (tmp_path / name).read_bytes()
    assert cli("track", "mistyped.mp4", *flags).fails(1, "mistyped.mp4")
    assert (tmp_path / name).read_bytes() == before
    (tmp_path / name).write_text("path,person\na.mp4,Ada\n")
    assert cli("track", demo.probe, *flags).fails(1, name, "--force")
    assert cli("track", demo.probe, *flags, "--force").status == 0


def test_a_files_bytes_give_what_the_file_does(recognizer, demo):
    wanted, content = recognizer.classify(demo.probe), demo.probe.read_bytes()
    for given in (content, bytearray(content), io.BytesIO(content)):
        assert recognizer.classify(given).candidates == wanted.candidates
    assert recognizer.classify(encode_jpeg(frames_of(BOB)[0])).person == BOB
    assert recognizer.enroll("New", content) == 1
    with pytest.raises(UnreadableClipError, match="<bytes>: not a video"):
        recognizer.classify(b"nonsense")


def test_a_generator_may_reuse_its_buffer_and_give_its_own_times(recognizer):
    def camera(buffer):
        for number, image in enumerate(frames_of(ANN, 1, (8,)) + frames_of(BOB, 1, (8,))):
            buffer[:] = image
            yield Frame(buffer, 10 + number / 2, 10.5 + number / 2)

    found = scan(recognizer, camera(np.empty((160, 160, 3), np.uint8)))
    assert [(each.person, each.start, each.end) for each in found] == [(ANN, 10, 15), (BOB, 15, 20)]
    assert recognizer.classify(image for image in frames_of()).person == ANN
    with pytest.raises(UnreadableClipError, match="uint8 RGB"):
        recognizer.classify(iter([np.zeros((9, 9))]))


class BrightPatch:
    """Takes the photo on the demo's dark backdrop for a face."""

    def detect(self, images):
        return [[self._face(image)] for image in images]

    def _face(self, image):
        rows, columns = np.nonzero(image[..., 0] > 90)
        low, high = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()])
        return Face([*low, *high], low + crops.ARCFACE_LAYOUT * (high - low), 0.3)


class Thumbnails:
    same_person = 0.9

    def embed(self, faces):
        return [(face[::8, ::8, 0] - face.mean()).ravel() for face in faces]


def test_a_users_own_detector_and_embedder_train_and_classify(demo, tmp_path, cli, empty_cache):
    own = {"detector": BrightPatch(), "embedder": Thumbnails()}
    Recognizer.train(demo.people, jobs=2, **own).save(tmp_path / "m.pml")
    recognizer = Recognizer.load(tmp_path / "m.pml", **own)
    assert recognizer.classify(demo.people / BOB / "clip2.mp4").person == BOB
    assert [each.features.shape[1] for each in track(Clip(demo.probe, end=1), **own)] == [14 * 14]
    assert not list(Path(empty_cache).glob("*/*.zip"))  # nothing says when they have changed
    assert cli("classify", tmp_path / "m.pml", demo.probe).fails(2, "Recognizer.load")


@pytest.mark.parametrize(("same_person", "is_taken"), [(0.9, False), (0.01, True)])
def test_an_own_embedders_same_person_decides_where_nothing_else_can(
    demo, tmp_path, same_person, is_taken
):
    own = {"detector": BrightPatch(), "embedder": Thumbnails()}
    own["embedder"].same_person = same_person
    known, stranger = (demo.people / person / "clip1.mp4" for person in (BOB, "s18"))
    Recognizer.train({BOB: [known]}, **own).save(tmp_path / "m.pml")
    answers = Recognizer.load(tmp_path / "m.pml", **own).classify_many([known, stranger])
    assert [answer.person for answer in answers] == [BOB, BOB if is_taken else None]
    Archive.create(tmp_path / "a.pmla", **own).index(stranger)
    assert {each.match for each in Archive(tmp_path / "a.pmla", **own).find(known)} == {is_taken}


def test_an_object_with_a_fingerprint_is_cached_under_it(demo, empty_cache):
    embedder = Thumbnails()
    for version in "aab":
        embedder.fingerprint = lambda version=version: version
        list(track(demo.probe, embedder=embedder))
    assert len(list(empty_cache.glob("*/*.zip"))) == 2


def test_an_object_that_breaks_the_contract_is_named(demo, demo_model):
    broken = BrightPatch()
    broken.detect = lambda images: [[(1, 2, 3, 4)] for _ in images]
    for options, message in [
        ({"detector": broken}, "BrightPatch.detect must return"),
        ({"detector": Thumbnails()}, "no detect method"),
    ]:
        with pytest.raises(UsageError, match=message):
            list(track(demo.probe, embedder="hog", **options))
    with pytest.raises(UsageError, match="embedder is hog"):
        Recognizer.load(demo_model, embedder=Thumbnails()).classify(demo.probe)
