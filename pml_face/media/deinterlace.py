"""Deinterlacing video frames with FFmpeg's bwdif filter."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby

import av
import av.filter


def progressive(
    frames: Iterable[tuple[av.VideoFrame, float]],
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Yield each frame with its time, deinterlaced if it is interlaced."""

    def kind(timed: tuple[av.VideoFrame, float]) -> tuple[bool, int, int, str]:
        frame = timed[0]
        return frame.interlaced_frame, frame.width, frame.height, frame.format.name

    for (is_interlaced, *_), alike in groupby(frames, kind):
        yield from (_filtered if is_interlaced else iter)(alike)


def _filtered(
    frames: Iterable[tuple[av.VideoFrame, float]],
) -> Iterator[tuple[av.VideoFrame, float]]:
    graph, times = None, deque[float]()
    for frame, time in chain(frames, [(None, 0.0)]):
        if graph is None:
            assert frame is not None
            graph = av.filter.Graph()
            source = graph.add_buffer(
                width=frame.width,
                height=frame.height,
                format=frame.format,
                time_base=frame.time_base,
            )
            graph.link_nodes(source, graph.add("bwdif", "send_frame"), graph.add("buffersink"))
            graph.configure()
        graph.vpush(frame)
        times.append(time)
        with suppress(av.BlockingIOError, av.EOFError):  # it holds one frame back
            while True:
                yield graph.vpull(), times.popleft()
