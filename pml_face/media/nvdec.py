"""Decoding on the video engine of an NVIDIA GPU (NVDEC), where that works and saves time."""

from functools import cache

import av
from av.codec.hwaccel import HWAccel

# Their standards fix every pixel, so the frames are those that software would give.
_CODECS = ("h264", "hevc", "vp9")
LEAST_PIXELS = 1280 * 700  # a smaller frame is decoded sooner than it is fetched from the GPU
LEAST_SECONDS = 10.0  # for which it is worth setting up a decoder


def accelerator_for(stream: av.VideoStream, seconds: float, gpu: int) -> HWAccel | None:
    """Return the settings with which a GPU decodes this stream, or None to decode in software."""
    coded = stream.codec_context
    is_plain = coded.name in _CODECS and coded.pix_fmt in ("yuv420p", "yuvj420p")
    is_worth_it = coded.width * coded.height >= LEAST_PIXELS and seconds >= LEAST_SECONDS
    return _settings(gpu) if is_plain and is_worth_it and first_decoder(gpu) else None


def _settings(gpu: int) -> HWAccel:
    return HWAccel("cuda", str(gpu), allow_software_fallback=True, options={"primary_ctx": "1"})


@cache
def first_decoder(gpu: int) -> av.CodecContext | None:
    """Return a decoder that keeps this process's CUDA context open, or None if there is none."""
    try:
        return av.CodecContext.create("h264", "r", _settings(gpu))
    except (av.FFmpegError, NotImplementedError, ValueError):  # no driver, or a build without it
        return None
