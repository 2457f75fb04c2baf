"""The product on real footage. These need the data that docs/datasets.md describes."""

import json

import av
import numpy as np
import pytest

from pipelines.archive_footage import Indexed
from pipelines.labelled_footage import LabelledFootage
from pipelines.probability import in_crops
from pipelines.shows import Scan, followed_share, shows
from pml_face import Archive, Recognizer, open_people
from pml_face.evaluation import evaluate
from pml_face.extraction.export import extract
from pml_face.media.file_search import find_videos
from pml_face.settings import Overrides
from pml_face.timeline import cluster, scan, scan_videos, track
from tests.support.videos import encode


@pytest.fixture(scope="module")
def talkers(data):
    return {person.name: sorted(person.iterdir()) for person in (data / "grid/people").iterdir()}


@pytest.fixture(scope="module")
def grid(talkers, networks):
    return Recognizer.train({name: clips[:7] for name, clips in talkers.items()}, **networks)


@pytest.mark.parametrize("method", ["auto", "pml"])
@pytest.mark.parametrize("embedder", ["facenet", "hog"])
def test_every_unseen_clip_is_named(talkers, facenet_weights, embedder, method):
    weights = facenet_weights if embedder == "facenet" else None
    gallery = {name: clips[:7] for name, clips in talkers.items()}
    recognizer = Recognizer.train(gallery, embedder=embedder, weights=weights, method=method)
    probes = [clip for clips in talkers.values() for clip in clips[7:]]
    # The small-gallery threshold is rough for the paper's method, which is closed-set itself.
    answers = recognizer.classify_many(probes, closed_set=method == "pml")
    assert [answer.person for answer in answers] == [p.parent.name for p in probes]
    assert recognizer.suspects == []


@pytest.mark.parametrize("frames", [None, 1])
def test_strangers_are_unknown(grid, data, networks, frames):
    strangers = extract({"x": find_videos([data / "grid/strangers"])}, **networks)
    answers = grid.classify_many(each.clip.features[:frames] for each in strangers.examples)
    assert sum(answer.status == "unknown" for answer in answers) >= 14


@pytest.mark.parametrize("talks", [("t13", "t18"), ("t09", "t14")])
def test_no_track_lasts_through_a_dissolve_to_another_person(data, networks, tmp_path, talks):
    def to_and_fro(talk):
        with av.open(data / f"talks/{talk}.mp4") as video:
            frames = [
                np.array(each.to_image().resize((288, 288))) for each in video.decode(video=0)
            ]
        return np.array(((frames + frames[::-1]) * 9)[:200])

    before, after = map(to_and_fro, talks)
    times = np.arange(200) / 25
    share = np.interp(times, (3, 4), (0, 1)).reshape(-1, 1, 1, 1)
    frames = (before * (1 - share) + after * share).astype(np.uint8)
    # Without loss, as x264's lossy output differs from one run to the next.
    video = encode(
        tmp_path / "v.mp4", frames, times=list(times), tweak=lambda s: s.options.update(crf="0")
    )
    first, *_, last = track(video, **networks)
    assert 3 < first.end <= last.start < 6


def test_awkward_files(grid, data):
    expected = json.loads((data / "awkward/expected.json").read_text())
    answers = grid.classify_many(data / "awkward" / each["file"] for each in expected)
    assert [a.person or a.status for a in answers] == [each["expect"] for each in expected]
    warned = [e["file"] for e, a in zip(expected, answers, strict=True) if a.person and a.message]
    assert warned == ["truncated_faststart.mp4"]


@pytest.mark.parametrize("is_uneven", [False, True])
@pytest.mark.parametrize("name", ["cuts.mp4", "panel.mp4", "cross.mp4"])
def test_who_appears_when(grid, data, tmp_path, name, is_uneven):
    video = data / "scenes" / name
    if is_uneven:  # 25 frames a second, and 3 in every other second
        with av.open(str(video)) as container:
            kept = [
                (frame.to_ndarray(format="rgb24"), frame.time + 2)
                for number, frame in enumerate(container.decode(video=0))
                if number // 25 % 2 or number % 8 == 0
            ]
        images, times = zip(*kept, strict=True)
        video = encode(tmp_path / name, images, times=times)
    truth = json.loads((data / "scenes/truth.json").read_text())[name]
    wanted = sorted((each["person"] or "", each["start"], each["end"]) for each in truth)
    found = sorted((each.person or "", each.start, each.end) for each in scan(grid, video))
    assert found == [pytest.approx(each, abs=0.6) for each in wanted]


def test_nobody_in_other_footage_gets_a_name(grid, data):
    found = {video.name: list(scan(grid, video)) for video in find_videos([data / "intel"])}
    assert {each.person for intervals in found.values() for each in intervals} == {None}
    assert len(found["two_heads.gif"]) == 2


@pytest.mark.parametrize("folder", ["grid/people", "grid"])
def test_clusters_are_the_people_and_no_stranger_joins(data, talkers, networks, folder):
    groups = cluster([data / folder], **networks).by_cluster().values()
    videos = [sorted(each.video for each in group) for group in groups]
    assert sorted(videos[:4]) == sorted(sorted(map(str, clips)) for clips in talkers.values())
    assert folder == "grid" or len(videos) == 4


@pytest.mark.parametrize(
    ("name", "gallery_clips", "least"), [("yaleb", 3, 0.99), ("eth80", 5, 0.95)]
)
def test_accuracy_on_ready_features(data, name, gallery_clips, least):
    results = evaluate(data / name, methods="pml,auto", gallery_clips=gallery_clips).methods
    assert min(result.rank1 for result in results.values()) >= least


def test_learning_lifts_raw_pixels(data):
    results = evaluate(
        data / "lfw_sets", embedder="pixels", methods="pm,pml,auto", splits=3
    ).methods
    assert results["auto"].rank1 >= results["pml"].rank1 >= max(0.87, results["pm"].rank1 + 0.3)


# Each floor is just under the figure that the docs publish for that network.
FOLLOWED = {"sface": (0.89, 0.64), "edgeface": (0.89, 0.6), "facenet": (0.78, 0.42)}
#: Named rightly, the worst person, and the groups' precision and recall.
SITCOM = {
    "sface": (0.81, 0.45, 0.98, 0.64),
    "edgeface": (0.9, 0.77, 0.99, 0.77),
    "facenet": (0.59, 0.0, 0.99, 0.51),
}


def test_a_moving_face_is_followed(data, networks):
    for name, floor in zip(("dark", "jumping"), FOLLOWED[networks["embedder"]], strict=True):
        video = data / f"moving/{name}.mp4"
        assert followed_share(track(video, **networks), video) >= floor


def test_the_sitcoms_people_are_named_and_grouped_and_nobody_else_is(data, networks):
    scanned = Scan(shows(data)[0], **networks)
    found, wanted = (
        scanned.figures(),
        (
            "Named rightly (%)",
            "Worst person, named rightly (%)",
            "Clustering precision (%)",
            "Clustering recall (%)",
        ),
    )
    for figure, floor in zip(wanted, SITCOM[networks["embedder"]], strict=True):
        assert found[figure] >= floor, figure
    assert found["Named wrongly (%)"] <= 0.005
    assert found["Unenrolled people named (%)"] <= 0.01
    talks = scan_videos(scanned.recognizer, [data / "talks"])
    assert sum(any(each.person for each in talk.intervals) for talk in talks) <= 1


def test_tiny_crops_of_different_people_stay_apart(data, sface):
    for crops in LabelledFootage.of_crops(data, **sface):
        found = in_crops(crops)
        assert float(found["Strangers named (%)"]) <= 5
        assert float(found["Clustering precision (%)"]) >= 98


def test_a_model_and_an_archive_give_the_same_names(data, sface, tmp_path):
    sitcom = shows(data)[0]
    footage = [sitcom.footage, *sorted((data / "seasons/clips").iterdir())[:12]]
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(footage)
    archive.enroll_all(sitcom.photos)
    by_model, by_archive = (
        [{(each.person, round(each.start, 2)) for each in video.intervals} for video in scanned]
        for people in (Recognizer.train(sitcom.photos, **sface), open_people(archive.path))
        for scanned in [scan_videos(people, footage)]
    )
    assert by_model == by_archive
    assert len({person for person, _ in by_model[0]}) >= 6


def test_weights_that_we_do_not_know_name_nobody_who_is_left_out(data, sface):
    files = {"onnx": sface["weights"]["sface"], "yunet": sface["weights"]["yunet"]}
    own = {"embedder": "onnx", "detector": "yunet", "onnx_mean": 0, "onnx_std": 1}
    found = Scan(shows(data)[0], weights=files, **own).figures()
    assert found["Named rightly (%)"] >= 0.75
    assert found["Unenrolled people named (%)"] <= 0.03


def test_an_archive_finds_the_sitcoms_people_from_one_photo_each(data, edgeface, tmp_path):
    archive, sitcom = Archive.create(tmp_path / "a.pmla", **edgeface), shows(data)[0]
    archive.index([sitcom.footage, data / "talks"])
    indexed = Indexed(archive, sitcom)
    found = indexed.finding(slice(1))
    assert float(found["Person's time found, mean (%)"]) >= 80
    assert found["Searches that matched a clip of strangers"] == 0
    assert {
        float(row["Other people's time named, at most (%)"]) <= 0.5 for row in indexed.first_label()
    } == {True}
    *_, after_ten = indexed.labelling()
    assert float(after_ten["Named rightly (%)"]) >= 90
    assert float(after_ten["Named wrongly (%)"]) <= 0.5


def test_clips_as_people_really_have_them(grid, data):
    cases = json.loads((data / "field/cases.json").read_text())
    wanted = {
        words[2]: case["right"]["person"]
        for case in cases
        if (words := case["command"].split())[0] == "classify"
    }
    recognizer = Recognizer(grid.model, overrides=Overrides(min_face=20))
    answers = recognizer.classify_many(data / "field" / name for name in wanted)
    assert [answer.person for answer in answers] == list(wanted.values())
