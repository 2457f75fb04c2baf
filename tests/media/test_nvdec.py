"""Frames from a GPU's decoder, and decoding where there is none."""

import av
import numpy as np
import pytest

from pml_face import Clip
from pml_face.media import nvdec, read_frames
from pml_face.media.colours import RgbConverter
from tests.support.videos import encode, frames_of


@pytest.mark.parametrize("space", [1, 6])
@pytest.mark.parametrize("colour_range", [1, 2])
def test_interleaved_chroma_gives_exactly_the_pixels_of_planar(space, colour_range):
    planes = np.random.default_rng(0).integers(0, 256, (96, 64), "u1")
    interleaved = np.vstack([planes[:64], planes[64:].reshape(2, -1).T.reshape(32, 64)])
    images = []
    for pixels, layout in ((planes, "yuv420p"), (interleaved, "nv12")):
        frame = av.VideoFrame.from_ndarray(pixels, layout)
        frame.colorspace, frame.color_range = space, colour_range
        images.append(RgbConverter(print)(frame))
    assert np.array_equal(*images)


@pytest.mark.parametrize("has_context", [False, True])
def test_software_decodes_where_the_gpu_cannot(tmp_path, monkeypatch, has_context):
    monkeypatch.setattr(nvdec, "LEAST_PIXELS", 0)
    monkeypatch.setattr(nvdec, "LEAST_SECONDS", 0)
    if has_context:  # it then fails later, when the video is opened
        monkeypatch.setattr(nvdec, "first_decoder", lambda gpu: True)
    clip = Clip(encode(tmp_path / "v.mp4", frames_of()))
    on_gpu, plain = ([f.image for f in read_frames(clip, 5, gpu=gpu)] for gpu in (99, None))
    assert len(plain) == 10
    assert np.array_equal(on_gpu, plain)
