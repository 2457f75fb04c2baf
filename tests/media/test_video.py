import shutil
import struct
import zlib
from fractions import Fraction

import av
import cv2
import numpy as np
import PIL.Image
import pytest
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from pml_face.errors import UnreadableClipError
from pml_face.media import Clip, read_frames
from tests.support.videos import ANN, BOB, blank, encode, frames_of, write_pictures


def read(source, fps=5, **part):
    warnings = []
    return list(read_frames(Clip(source, **part), fps, warnings.append)), warnings


def is_close(image, wanted):
    return image.shape == wanted.shape and np.abs(image.astype(int) - wanted).mean() < 4


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("UPPER.MP4", "libx264", "yuv420p"),
        ("grey.mp4", "libx264", "gray"),
        ("ten_bit.mkv", "ffv1", "yuv420p10le"),
        ("transport.ts", "libx264", "yuv420p"),
        ("old.mpg", "mpeg2video", "yuv420p"),
        ("camera.avi", "mjpeg", "yuvj420p"),
        ("web.webm", "libvpx", "yuv420p"),
        ("flash.flv", "flv", "yuv420p"),
        ("animated.gif", "gif", "gray"),
    ],
)
def test_every_container_gives_the_person_and_no_warning(tmp_path, recognizer, name, codec, pixels):
    answer = recognizer.classify(encode(tmp_path / name, frames_of(), codec, pixels))
    assert (answer.person, answer.message) == (ANN, None)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_video_comes_out_as_players_show_it(tmp_path, turns, mirror):
    shown = frames_of()[0][:, :140]
    stored = np.rot90(shown[:, ::-1] if mirror else shown, -turns)
    path = encode(
        tmp_path / "phone.mp4",
        [stored] * 3,
        tweak=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirror),
    )
    assert is_close(read(path)[0][0].image, shown)


def test_pixels_are_made_square(tmp_path):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    squeezed = [cv2.resize(frame, (80, 160), interpolation=cv2.INTER_AREA) for frame in frames_of()]
    frames, _ = read(encode(tmp_path / "wide.mp4", squeezed, tweak=stretch))
    assert is_close(frames[0].image, frames_of()[0])


def test_times_are_real_and_start_at_zero(tmp_path):
    times = [5, 5.05, 5.1, 5.25, 6, 6.04, 7.5]
    frames, _ = read(encode(tmp_path / "uneven.mp4", frames_of()[:7], times=times))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.25, 1, 2.5])
    assert [frame.until for frame in frames[:-1]] == [frame.time for frame in frames[1:]]


def test_joined_streams_go_on_in_time_and_change_size(tmp_path):
    parts = [frames_of(), [frame[:120] for frame in frames_of()]]
    joined = b"".join(encode(tmp_path / "part.ts", part).read_bytes() for part in parts)
    (tmp_path / "joined.ts").write_bytes(joined)
    frames, _ = read(tmp_path / "joined.ts")
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / 5, abs=0.11)
    assert [frames[0].image.shape[0], frames[-1].image.shape[0]] == [160, 120]


@pytest.mark.parametrize("key_frames", [12, 300])
@pytest.mark.parametrize(("name", "copies"), [("long.mp4", 1), ("long.ts", 1), ("joined.ts", 2)])
def test_a_late_part_is_the_same_by_seeking(tmp_path, name, copies, key_frames):
    def space_key_frames(stream):
        stream.codec_context.gop_size = key_frames

    path = encode(tmp_path / name, frames_of(seconds=16 / copies), tweak=space_key_frames)
    path.write_bytes(path.read_bytes() * copies)
    (part, warnings), whole = read(path, start=13, end=14), read(path)[0][65:70]
    assert copies > 1 or not warnings
    assert [frame.time for frame in part] == pytest.approx([frame.time for frame in whole])
    assert all((a.image == b.image).all() for a, b in zip(part, whole, strict=True))


@pytest.mark.parametrize(
    ("name", "codec", "opening"),
    [
        ("cut.mp4", "libx264", {"options": {"movflags": "faststart"}}),
        ("cut.mkv", "ffv1", {}),
        ("cut.avi", "mpeg4", {}),
    ],
)
def test_a_cut_off_file_gives_its_answer_and_a_warning(tmp_path, recognizer, name, codec, opening):
    whole = encode(tmp_path / name, frames_of(seconds=4), codec, **opening).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 7 // 10])
    for _ in ("extracted", "cached"):
        answer = recognizer.classify(tmp_path / name)
        assert answer.person == ANN
        assert "cut off" in answer.message


def test_sound_is_passed_over_and_is_no_video(tmp_path, recognizer):
    assert recognizer.classify(encode(tmp_path / "a.mp4", frames_of(), sound="aac")).person == ANN
    with av.open(str(tmp_path / "a.mp4")) as both, av.open(str(tmp_path / "b.mp4"), "w") as alone:
        stream = alone.add_stream_from_template(both.streams.audio[0])
        for packet in filter(lambda packet: packet.size, both.demux(audio=0)):
            packet.stream = stream
            alone.mux(packet)
    with pytest.raises(UnreadableClipError, match="no video stream"):
        read(tmp_path / "b.mp4")


@pytest.mark.parametrize("name", ["12:30.mp4", "concat:x.mp4", "100%d 名前 [a].mp4", "-.mp4"])
def test_any_name_is_just_a_name(tmp_path, monkeypatch, demo, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo.probe, name)
    assert len(read(name)[0]) == 10


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_cannot_open_another_file(tmp_path, playlist, name):
    encode(tmp_path / "other.ts", frames_of())
    (tmp_path / name).write_text(playlist)
    with pytest.raises(UnreadableClipError, match="not a video"):
        read(tmp_path / name)


def test_frames_sort_naturally_and_clutter_is_passed_over(tmp_path):
    write_pictures(tmp_path, [np.full((8, 8, 3), shade, np.uint8) for shade in range(12)])
    for clutter in (".DS_Store", "._1.png", "Thumbs.db", "notes.txt", "5b.png"):
        (tmp_path / clutter).write_text("not a picture")
    frames, warnings = read(tmp_path)
    assert [frame.image.max() for frame in frames] == list(range(12))
    assert warnings == ["picture 6 of 13 was left out: not a picture"]


def test_pictures_come_out_upright_in_eight_bit_rgb(tmp_path):
    shown, exif = frames_of()[0][:, :140], PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(shown)).save(tmp_path / "1.JPG", exif=exif, quality=95)
    PIL.Image.fromarray(shown).convert("RGBA").save(tmp_path / "2.png")
    PIL.Image.fromarray(shown[..., 0].astype(np.uint16) * 257).save(tmp_path / "3.png")
    assert [is_close(frame.image, shown) for frame in read(tmp_path)[0]] == [True] * 3


def test_huge_frames_are_refused_by_their_header(tmp_path):
    png = bytearray(write_pictures(tmp_path, blank(0.1)).joinpath("1.png").read_bytes())
    png[16:24] = struct.pack(">II", 12_000, 12_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "1.png").write_bytes(png)
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n" + bytes(99))
    for name in ("1.png", "huge.y4m"):
        with pytest.raises(UnreadableClipError, match="beyond the limit"):
            read(tmp_path / name)


def test_a_cover_picture_is_not_the_video(tmp_path, recognizer):
    with av.open(str(tmp_path / "cover.mp4"), "w") as container:
        cover, video = (container.add_stream(codec, 10) for codec in ("mjpeg", "libx264"))
        for encoder, pixels in (
            (cover.codec_context, "yuvj420p"),
            (video.codec_context, "yuv420p"),
        ):
            encoder.width, encoder.height, encoder.pix_fmt = 160, 160, pixels
        cover.disposition = av.stream.Disposition.attached_pic
        for target, images in ((cover, frames_of(BOB, 0.1)), (video, frames_of(ANN))):
            for image in images:
                container.mux(target.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(target.encode(None))
    assert recognizer.classify(tmp_path / "cover.mp4").person == ANN


def test_hdr_is_brought_to_standard_range(tmp_path, recognizer):
    def tag_as_hlg(stream):
        context = stream.codec_context
        context.color_trc, context.color_primaries = ColorTrc.ARIB_STD_B67, ColorPrimaries.BT2020

    plain = encode(tmp_path / "plain.mkv", frames_of(), "ffv1", "yuv420p10le")
    hdr = encode(tmp_path / "hdr.mkv", frames_of(), "ffv1", "yuv420p10le", tweak=tag_as_hlg)
    assert not is_close(read(hdr)[0][0].image, read(plain)[0][0].image)
    assert recognizer.classify(hdr).person == ANN


def test_a_live_recording_needs_no_length(tmp_path, recognizer):
    path = encode(tmp_path / "live.webm", frames_of(), "libvpx", options={"live": "1"})
    answer = recognizer.classify(path)
    assert (Clip(path).duration(), answer.person, answer.message) == (None, ANN, None)


@pytest.mark.parametrize("frames", [1, 30])
def test_a_still_video_counts_as_one_frame(tmp_path, recognizer, frames):
    answer = recognizer.classify(encode(tmp_path / "still.mkv", frames_of()[:1] * frames, "ffv1"))
    assert (answer.person, answer.frames) == (ANN, 1)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    def tag(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "Zo#"

    path = encode(tmp_path / "old.avi", frames_of(), "mpeg4", tweak=tag)
    path.write_bytes(path.read_bytes().replace(b"Zo#", "Zoë".encode("cp1252")))
    assert len(read(path)[0]) == 10


def with_matrix(path, planes, matrix):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"qp": "0"})
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *planes.shape[1:], "yuv444p"
        encoder.colorspace, encoder.color_range = matrix, ColorRange.JPEG
        frame = av.VideoFrame.from_ndarray(planes.round().astype("u1"), format="yuv444p")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def test_ycgco_keeps_its_colours(tmp_path):
    shown = (frames_of()[0] * [1, 0.7, 0.4]).astype(np.uint8)
    r, g, b = np.moveaxis(shown, 2, 0).astype(float)
    planes = np.array([(r + b) / 4 + g / 2, g / 2 - (r + b) / 4 + 128, (r - b) / 2 + 128])
    frames, warnings = read(with_matrix(tmp_path / "v.mp4", planes, 8))
    assert (is_close(frames[0].image, shown), warnings) == (True, [])


@pytest.mark.parametrize("matrix", [10, 11, 12, 13, 14], ids=lambda number: f"H.273 {number}")
def test_ictcp_and_other_rare_matrices_are_read_with_a_warning(tmp_path, recognizer, matrix):
    grey = frames_of()[0][..., 0]
    planes = np.array([grey, np.full_like(grey, 128), np.full_like(grey, 128)])
    answer = recognizer.classify(with_matrix(tmp_path / "v.mp4", planes, matrix))
    assert answer.person == ANN
    assert "colours are only approximate" in answer.message


def test_avif_is_read(tmp_path):
    PIL.Image.fromarray(shown := frames_of()[0]).save(tmp_path / "1.avif", quality=95)
    assert is_close(read(tmp_path / "1.avif")[0][0].image, shown)
