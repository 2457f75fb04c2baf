import io
import os

import numpy as np
import PIL.Image
import pillow_heif
import pytest

from pml_face.errors import UnreadableClipError
from pml_face.media import Clip, read_frames
from pml_face.media.pictures import read_picture
from tests.support.videos import ANN, encode, frames_of

PHOTO = np.ascontiguousarray(frames_of(seconds=0.1)[0][:, 16:-16])
# For each EXIF orientation, how an upright picture is stored.
STORED = {1: PHOTO, 3: np.rot90(PHOTO, 2), 6: np.rot90(PHOTO), 8: np.rot90(PHOTO, -1)}


def content(kind, orientation=1):
    picture, exif, file = PIL.Image.fromarray(STORED[orientation]), PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    if kind == "HEIC":  # both encoders move the orientation into the container, as phones do
        pillow_heif.encode("RGB", picture.size, picture.tobytes(), file, exif=exif.tobytes())
    else:
        picture.save(file, kind, exif=exif, quality=90)
    return file.getvalue()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["HEIC", "AVIF", "JPEG", "WEBP", "PNG", "TIFF"])
def test_a_photo_comes_out_upright(kind, orientation):
    image = read_picture(content(kind, orientation))
    assert image.shape == PHOTO.shape
    assert np.abs(image.astype(int) - PHOTO).mean() < 4


@pytest.mark.parametrize(
    ("kind", "name"),
    [("JPEG", "a.HEIC"), ("HEIC", "a.jpg"), ("PNG", "a.avif"), ("HEIC", "a.mp4"), ("WEBP", "a")],
)
def test_the_content_decides_the_format(tmp_path, recognizer, kind, name):
    (tmp_path / name).write_bytes(content(kind))
    assert Clip(tmp_path / name).is_stills
    assert recognizer.classify(tmp_path / name).person == ANN


@pytest.mark.parametrize("kind", ["HEIC", "AVIF", "JPEG", "WEBP", "PNG", "TIFF"])
def test_a_cut_off_photo_is_refused(kind):
    whole = content(kind)
    with pytest.raises(UnreadableClipError, match=r"damaged|not a picture"):
        read_picture(whole[: len(whole) // 2])


@pytest.mark.parametrize(("kind", "white"), [("u2", 2**16), ("u2", 2**12), ("i4", 256), ("f4", 1)])
def test_deep_grey_keeps_its_tones(kind, white):
    grey, file = np.arange(256).reshape(16, 16), io.BytesIO()
    PIL.Image.fromarray((grey * white / 256).astype(kind)).save(file, "TIFF")
    assert (read_picture(file.getvalue())[..., 0] == grey).all()


def test_a_video_with_a_photos_suffix_is_a_video(tmp_path, recognizer):
    video = encode(tmp_path / "v.mp4", frames_of()).rename(tmp_path / "v.jpg")
    assert (Clip(video).is_stills, recognizer.classify(video).person) == (False, ANN)


def test_a_start_that_a_photo_lacks_is_called_that(tmp_path):
    (tmp_path / "a.jpg").write_bytes(content("JPEG"))
    with pytest.raises(UnreadableClipError, match="no picture after 5 s"):
        list(read_frames(Clip(tmp_path / "a.jpg", start=5), 5))


def test_postscript_is_never_opened():
    with pytest.raises(UnreadableClipError, match="not a picture"):
        read_picture(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n")


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no pipes in folders")
@pytest.mark.parametrize(("pipe", "clip"), [("1.jpg", ""), ("1.jpg", "1.jpg"), ("v.mp4", "v.mp4")])
def test_a_pipe_is_refused_and_never_waited_on(cli, demo_model, tmp_path, pipe, clip):
    os.mkfifo(tmp_path / pipe)
    for command in ("classify", "scan"):
        outcome = cli(command, demo_model, tmp_path / clip)
        assert outcome.status == 1
        assert "a pipe is not supported" in " ".join((outcome.out + outcome.err).split())


@pytest.mark.parametrize(
    ("clip", "cause"),
    [
        ("https://example.invalid/talk.mp4", "a URL is not supported"),
        ("rtsp://camera.invalid/live", "a URL is not supported"),
        ("-", "standard input is not supported"),
        ("list.csv", "other kinds of file are not supported"),
        ("missing.mp4", "No such file"),
    ],
)
def test_an_unsupported_input_is_called_that(recognizer, tmp_path, monkeypatch, clip, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.csv").write_text("path,person\na.mp4,Ada\n")
    with pytest.raises(UnreadableClipError, match=cause):
        recognizer.classify(clip)


def test_a_side_beyond_the_limit_is_refused_by_its_header(tmp_path):
    PIL.Image.new("1", (1, 250_001)).save(tmp_path / "a.png")
    with pytest.raises(UnreadableClipError, match="250,000 for one side"):
        read_picture(tmp_path / "a.png")
