import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pml_face import Clip, Recognizer
from pml_face.learn import METHODS
from pml_face.people.model_file import FORMAT_VERSION
from tests.support.features import flat, synthetic
from tests.support.videos import frames_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("method", METHODS)
def test_a_model_is_the_same_each_time_and_after_loading(tmp_path, method):
    people = synthetic(clips=6)
    for name in "ab":
        (trained := Recognizer.train(people, method=method, seed=3)).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    loaded, probes = Recognizer.load(tmp_path / "a"), flat(synthetic(seed=1))[0]
    assert loaded.info() == trained.info()
    np.testing.assert_allclose(
        *(r.identifier.index.distances(probes) for r in (loaded, trained)), atol=1e-5
    )


@pytest.mark.parametrize("method", ["auto", "pml-gda", "sinkhorn"])
def test_a_format_1_file_keeps_giving_the_same_answers(method):
    recognizer = Recognizer.load(FIXTURES / f"format-1-{method}.pml")
    assert recognizer.info().format_version == 1
    assert recognizer.info().people == {"s06": 2, "s11": 2, "s18": 2}
    for person, wanted in json.loads((FIXTURES / "format-1.json").read_text())[method].items():
        answer = recognizer.classify(frames_of(person, 0.2))
        assert answer.person == wanted["person"]
        assert answer.candidates[0].distance == pytest.approx(wanted["distance"], abs=0.02)
        assert answer.threshold == pytest.approx(wanted["threshold"])
    recognizer.refit()
    assert recognizer.classify(frames_of("s06", 0.2), closed_set=True).person == "s06"


@pytest.mark.parametrize(
    ("version", "rule"), [(2, "gallery"), (2, "strangers"), (3, "gallery"), (4, "strangers")]
)
def test_a_later_file_keeps_its_views_and_its_answers(version, rule):
    recognizer = Recognizer.load(FIXTURES / f"format-{version}-{rule}.pml")
    assert recognizer.info().format_version == version
    assert [len(member.clip.views) for member in recognizer.model.gallery.members] == [2] * 6
    answers = json.loads((FIXTURES / f"format-{version}.json").read_text())
    for person, wanted in answers[rule].items():
        answer = recognizer.classify(frames_of(person, 0.2))
        assert answer.person == wanted["person"]
        assert answer.candidates[0].distance == pytest.approx(wanted["distance"], abs=0.02)
        threshold = answer.threshold
        if (known := recognizer.identifier).has_probability:  # the saved rule is left for pairs
            row = np.array([[each.distance for each in answer.candidates]])
            (clip,) = recognizer.extractor.features([Clip.of(frames_of(person, 0.2))])
            quality = np.array([known.calibration.template(clip).quality])
            threshold = known.rule.limits(row, [], quality, known.policy.rate).item()
        assert threshold == pytest.approx(wanted["threshold"], abs=0.02)


@pytest.mark.parametrize("method", ["dcc", "ahisd", "cdl"])
def test_a_format_5_file_keeps_a_rivals_distances(method):
    recognizer = Recognizer.load(FIXTURES / f"format-5-{method}.pml")
    saved = json.loads((FIXTURES / "format-5.json").read_text())
    assert recognizer.info().format_version == 5
    found = recognizer.identifier.index.distances([np.array(saved["probe"])])
    np.testing.assert_allclose(found[0], saved[method], atol=1e-3)


def test_a_format_4_file_keeps_its_calibration_and_qualities():
    new, old = (Recognizer.load(FIXTURES / f"format-{n}-strangers.pml").identifier for n in (4, 2))
    assert (new.calibration.two_people, new.calibration.strangers.learned_mean) == (0.85, 0.2)
    assert new.calibration.unrecognisable[:2] == (1, 0)
    assert new.gallery.qualities.max() < old.gallery.qualities.min() == 1


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_bytes(p.read_bytes()[:-100]), "cut off or damaged"),
        (
            lambda p: p.write_bytes(p.read_bytes()[:99_000] + b"flip" + p.read_bytes()[99_004:]),
            "damaged",
        ),
        (lambda p: rewritten(p, gallery=[]), "damaged"),
        (lambda p: rewritten(p, matcher={"kind": "os.system"}), "damaged"),
        (lambda p: rewritten(p, format_version=FORMAT_VERSION + 1), "newer pml-face"),
        (lambda p: rewritten(p, format="other"), "not a pml-face model"),
        (lambda p: p.write_bytes(pickle.dumps(print)), "not a pml-face model"),
        (lambda p: p.write_bytes(b""), "not a pml-face model"),
        (lambda p: p.unlink(), "no such model file"),
    ],
)
def test_a_bad_model_file_gets_one_clear_line(cli, model_file, spoil, message):
    spoil(model_file)
    assert cli("info", model_file).fails(1, message)
