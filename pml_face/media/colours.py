"""Converting decoded frames of any colour space, including HDR, to SDR RGB."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, VideoReformatter

from pml_face.arrays import Image
from pml_face.media.frame import Warn

_HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# Matrices, as ITU-T H.273 numbers them. FFmpeg converts only the plain ones.
_BT709, _UNSPECIFIED, _RESERVED, _YCGCO, _BT2020 = 1, 2, 3, 8, 9
_PLAIN_MATRICES = (0, _BT709, _UNSPECIFIED, 4, 5, 6, 7, _BT2020)
_YCGCO_TO_RGB = np.array([[1.0, -1, 1], [1, 1, 0], [1, -1, -1]])
_HD_WIDTH, _SD_HEIGHT = 1280, 576


class RgbConverter:
    """Converts one video's frames to RGB.

    Reuse it, as its HDR table takes a second to build.
    """

    def __init__(self, warn: Warn) -> None:
        self._reformatter, self._warn, self._has_warned = VideoReformatter(), warn, False
        self._to_planar = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image:
        if frame.format.name == "nv12":  # as a GPU decodes. FFmpeg converts it slower, and unlike
            frame = self._to_planar.reformat(frame, format="yuv420p", threads=1)
        if frame.colorspace == _YCGCO:
            return self._from_ycgco(frame)
        if frame.colorspace in (_UNSPECIFIED, _RESERVED):  # as players guess it
            is_hd = frame.width >= _HD_WIDTH or frame.height > _SD_HEIGHT
            frame.colorspace = _BT709 if is_hd else _UNSPECIFIED
        elif frame.colorspace not in _PLAIN_MATRICES:
            # ICtCp and the rest also hold brightness, a blue difference and a red one.
            frame.colorspace = _BT2020
            if not self._has_warned:
                self._warn("its colour matrix is a rare one, so its colours are only approximate")
                self._has_warned = True
        if frame.color_trc in _HDR_TRANSFERS:
            return self._reformatter.reformat(
                frame,
                format="rgb24",
                dst_color_trc=ColorTrc.BT709,
                dst_color_primaries=ColorPrimaries.BT709,
            ).to_ndarray()
        return self._reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()

    def _from_ycgco(self, frame: av.VideoFrame) -> Image:
        frame.colorspace = _UNSPECIFIED
        planes = self._reformatter.reformat(
            frame,
            format="yuv444p",
            src_color_range=frame.color_range,
            dst_color_range=ColorRange.JPEG,
        ).to_ndarray()
        frame.colorspace = _YCGCO
        offsets = _YCGCO_TO_RGB @ [0, -128, -128]
        return cv2.transform(np.dstack(list(planes)), np.column_stack([_YCGCO_TO_RGB, offsets]))
