"""JPEG photos that are decoded into reused memory, whose pixels also make their fingerprints."""

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import Base

from pml_face.errors import UnreadableClipError
from pml_face.media.pictures import read_picture

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 51, 3), "u1")


def saved(path, orientation=1, mode="RGB", **options):
    (exif := PIL.Image.Exif())[Base.Orientation] = orientation
    PIL.Image.fromarray(PIXELS).convert(mode).save(path, exif=exif, **options)
    return path


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"subsampling": 1, "progressive": True}, {"mode": "CMYK"}],
)
def test_a_brief_jpeg_has_exactly_the_usual_pixels(tmp_path, orientation, options):
    path = saved(tmp_path / "a.jpg", orientation, **options)
    assert np.array_equal(read_picture(path, is_brief=True), read_picture(path))


def test_only_a_brief_picture_shares_its_memory_with_the_next(tmp_path):
    path = saved(tmp_path / "a.jpg")
    kept, brief, later = (read_picture(path, is_brief=each) for each in (False, True, True))
    assert np.shares_memory(brief, later)
    assert not np.shares_memory(kept, later)


def test_a_cut_off_jpeg_is_refused_and_shows_nothing_of_the_one_before(tmp_path):
    read_picture(path := saved(tmp_path / "a.jpg"), is_brief=True)
    with pytest.raises(UnreadableClipError, match="damaged"):
        read_picture(path.read_bytes()[:-300], is_brief=True)
