"""Clips with several people, and the controls for one run."""

import cv2
import numpy as np
import pytest

from pml_face import Clip, Recognizer
from pml_face.cli.demo_videos import Role, film, photos
from tests.support.videos import ANN, BOB, CAT, STRANGER, encode, frames_of, write_pictures

FIRST = (0,)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Bob throughout on the left, and a stranger on the right from the first second on."""
    roles = [Role(BOB, FIRST, 0, 3), Role(STRANGER, FIRST, 1, 3, seat=1)]
    return encode(tmp_path_factory.mktemp("pair") / "pair.mp4", list(film(roles)))


def test_a_large_face_is_preferred_to_a_small_central_one(recognizer):
    photo = np.full((260, 560, 3), 48, np.uint8)
    photo[20:244, 10:194] = cv2.resize(photos(CAT)[0], None, fx=2, fy=2)
    photo[74:186, 234:326] = photos(BOB)[0]
    assert recognizer.classify(photo).person == CAT


def test_enrolling_refuses_a_bystander_who_has_another_name(cli, model_file, pair):
    before = model_file.read_bytes()
    assert cli("enroll", model_file, "New", pair).fails(1, f"{BOB}'s", "--at X,Y")
    assert model_file.read_bytes() == before


def test_enrolling_takes_a_time_and_a_position(cli, model_file, pair):
    outcome = cli("enroll", model_file, "New", pair, "--start", "0:01", "--at", "0.75,0.5")
    assert (outcome.status, "several people" in outcome.err) == (0, False)
    assert Recognizer.load(model_file).classify(frames_of(STRANGER, 1, FIRST)).person == "New"


def test_a_data_set_is_enrolled_and_one_clip_of_it_forgotten(cli, model_file, pair, tmp_path):
    extra = encode(tmp_path / "extra.mp4", frames_of(STRANGER, 1, (1,)))
    (tmp_path / "new.csv").write_text(f"path,person,start,x,y\n{pair},New,1,.75,.5\n{extra},New")
    grown = cli("enroll", model_file, "--dataset", tmp_path / "new.csv", "--json").json
    assert grown["people"]["New"] == 2
    assert cli("forget", model_file, "New", "--clip", extra, "--json").json["people"]["New"] == 1
    assert cli("forget", model_file, "New", "--clip", extra).fails(1, "not a clip of New")


def test_training_says_which_clips_hold_several_people(demo, pair, caplog):
    Recognizer.train({BOB: [pair], ANN: [demo.probe]}, embedder="hog")
    (warning,) = [each for each in caplog.messages if "several people" in each]
    assert (pair.name in warning, demo.probe.name in warning) == (True, False)


def loose(folder, **shown):
    for name, faces in shown.items():
        write_pictures(folder / name, [frames_of(who, 0.1, (photo,))[0] for who, photo in faces])
    return folder


def test_training_names_a_loose_photo_of_somebody_else(edgeface, tmp_path, caplog):
    loose(tmp_path, Ann=[(ANN, 0), (ANN, 1), (ANN, 2), (CAT, 0), (ANN, 3)], Bob=[(BOB, 0)])
    (tmp_path / "Ann/2.png").write_text("not a picture")
    Recognizer.train(tmp_path, **edgeface)
    (warning,) = [each for each in caplog.messages if each.startswith("Left out")]
    assert f"Left out {tmp_path / 'Ann/4.png'}:" in warning


def test_one_person_in_two_folders_of_photos_is_pointed_out(edgeface, tmp_path):
    loose(tmp_path, Ann=[(ANN, 0), (ANN, 1)], Anne=[(ANN, 2), (ANN, 3)], Bob=[(BOB, 0)])
    suspects = Recognizer.train(tmp_path, **edgeface).suspects
    assert [(s.person, s.other_person) for s in suspects] == [("Ann", "Anne"), ("Anne", "Ann")]


def test_enrolling_a_clusters_label_is_warned_of(recognizer, caplog):
    recognizer.enroll("cluster-07", [frames_of(STRANGER, 1, FIRST)])
    assert "still in use as names: cluster-07" in caplog.text


def test_enrolling_beyond_the_end_says_so(cli, model_file, pair):
    assert cli("enroll", model_file, "New", pair, "--start", "9").fails(1, "no frame after 9 s")


def test_verifying_warns_of_several_people_unless_told_which(cli, demo_model, pair, tmp_path):
    alone = encode(tmp_path / "alone.mp4", frames_of(STRANGER, 1, FIRST))
    plain = cli("verify", demo_model, alone, pair, "--json")
    assert (plain.json["same"], "several people" in plain.err) == (False, True)
    where = ["--start", "-", "--start", "1", "--at", "-", "--at", "0.75,0.5"]
    pointed = cli("verify", demo_model, alone, pair, *where, "--json")
    assert (pointed.json["same"], "several people" in pointed.err) == (True, False)


@pytest.mark.parametrize("at", ["0.5", "200,100", "left,top"])
def test_a_position_that_is_not_two_fractions_is_refused(cli, model_file, pair, at):
    assert cli("enroll", model_file, "New", pair, "--at", at).fails(2)


def test_a_threshold_or_a_rate_holds_for_one_run(cli, model_file, demo):
    before = model_file.read_bytes()

    def answer(*flags):
        return cli("classify", model_file, demo.probe, "--json", *flags).json[0]

    assert (answer("--threshold", 0.01)["person"], answer()["person"]) == (None, ANN)
    strict, usual = answer("--false-alarm", 0.0001), answer("--false-alarm", 0.01)
    assert strict["threshold"] < usual["threshold"] == answer()["threshold"]
    assert answer("--min-face", 150)["status"] == "no-face"
    assert not cli("verify", model_file, demo.probe, demo.scene, "--threshold", 0, "--json").json[
        "same"
    ]
    both = ["--threshold", 1, "--false-alarm", 0.1]
    assert cli("classify", model_file, demo.probe, *both).fails(2, "not both")
    assert model_file.read_bytes() == before


def test_a_large_face_that_comes_late_wins_over_a_picture_on_the_wall(recognizer, tmp_path):
    frames = [np.full((300, 400, 3), 48, np.uint8) for _ in range(30)]
    for number, frame in enumerate(frames):
        frame[10:94, 10:79] = cv2.resize(photos(BOB)[8], (69, 84))
        if number >= 8:
            frame[40:264, 130:314] = cv2.resize(photos(ANN)[8], (184, 224))
    assert recognizer.classify(encode(tmp_path / "room.mp4", frames), closed_set=True).person == ANN


def test_forgetting_somebody_drops_the_clips_in_which_they_were_only_asked_about(
    recognizer, demo, empty_cache
):
    recognizer.classify_many([demo.probe, other := demo.people / BOB / "clip1.mp4"])
    recognizer.forget(ANN)
    kept = {each.name[:32] for each in empty_cache.glob("pml-features/*")}
    assert kept == {Clip(other).digest()[:32]}
