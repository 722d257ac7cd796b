"""Whether a sound file is whole. libsndfile decodes what there is, and says nothing of the rest."""

import re
import struct

from ..._base.errors import BadValueError

# What programs that write a WAV file to a pipe put for its size: ffmpeg, SoX, arecord, GStreamer.
_PLACEHOLDERS = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 1 << 32))
_OGG_PAGE = struct.Struct("<4sxB20xB")  # magic, flags, number of segments
_FIRST_PAGE, _LAST_PAGE = 2, 4
# Layer III, by whether the frame is MPEG-1.
_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_MP3_SEARCH = 1 << 16


def _cut_short(detail: str) -> BadValueError:
    return BadValueError(f"the sound file is cut short: {detail}")


def _check_size(stated: int, present: int) -> None:
    if stated > present:
        raise _cut_short(f"its header promises {stated} bytes, and {present} are there")


def _is_chunk(data: bytes, start: int, order: str) -> bool:
    if not re.fullmatch(rb"[ -~]{4}.{4}", data[start : start + 8], re.DOTALL):
        return False
    return bool(struct.unpack_from(order + "I", data, start + 4)[0] <= len(data) - start - 8)


def _wav(data: bytes) -> bytes:
    order, start, long_size = ">" if data.startswith(b"RIFX") else "<", 12, None
    while start + 8 <= len(data):
        name, size = struct.unpack_from(order + "4sI", data, start)
        start += 8
        present = len(data) - start
        if name == b"ds64" and present >= 16:
            long_size = struct.unpack_from("<Q", data, start + 8)[0]
        elif name == b"data" and long_size is not None:
            _check_size(long_size, present)
            if not long_size and present and not _is_chunk(data, start, order):
                raise BadValueError("the RF64 file was never finished: its header has no size")
            return data
        elif name == b"data":
            streamed = size > present and any(size in sizes for sizes in _PLACEHOLDERS)
            if streamed or (not size and present and not _is_chunk(data, start, order)):
                whole, own = (min(n, 0xFFFFFFFF) for n in (len(data) - 8, present))
                header = struct.pack(f"{order}4sI{start - 12}sI", data, whole, data[8:start], own)
                return header + data[start:]
            _check_size(size, present)
            return data
        start += size + size % 2
    raise _cut_short("it ends before its samples begin")


def _check_ogg(data: bytes) -> None:
    start = flags = 0
    while data.startswith(b"OggS", start):
        if start + _OGG_PAGE.size > len(data):
            raise _cut_short("it ends inside a page")
        ended, (_, flags, segments) = flags & _LAST_PAGE, _OGG_PAGE.unpack_from(data, start)
        if ended and flags & _FIRST_PAGE:
            raise BadValueError("the Ogg file chains several streams; split it, or encode it anew")
        start += _OGG_PAGE.size + segments
        start += sum(data[start - segments : start])
    if start > len(data):
        raise _cut_short("it ends inside a page")
    if not flags & _LAST_PAGE:
        raise _cut_short("its last page is missing, or one before it is damaged")


def _check_sphere(data: bytes) -> None:
    header = data[:1024]
    size = 1
    for name in (b"sample_count", b"sample_n_bytes", b"channel_count"):
        found = re.search(name + rb" -\w+ (\d{1,18})", header)
        size *= int(found[1]) if found else 1
    if b"shorten" not in header:  # which libsndfile refuses
        _check_size(size, max(len(data) - len(header), 0))


def _tag_size(data: bytes, start: int) -> int:
    """The size of the ID3v2 tag at `start`, or 0."""
    tag = data[start : start + 10]
    if len(tag) < 10 or not tag.startswith(b"ID3"):
        return 0
    return (20 if tag[5] & 0x10 else 10) + (tag[6] << 21 | tag[7] << 14 | tag[8] << 7 | tag[9])


def _frame_size(data: bytes, start: int) -> int:
    """The size of the MP3 frame at `start`, or 0."""
    if start + 4 > len(data) or not _MP3_SYNC.match(data, start):
        return 0
    version, settings = data[start + 1] >> 3 & 3, data[start + 2]
    rate = (44100, 48000, 32000, 0)[settings >> 2 & 3] >> (2, 0, 1, 0)[version]
    kilobits = _KILOBITS[version == 3][settings >> 4]
    if not (rate and kilobits):
        return 0
    return (144_000 if version == 3 else 72_000) * kilobits // rate + (settings >> 1 & 1)


def _next_frames(data: bytes, start: int) -> int | None:
    """Where three frames follow each other, which hardly happens by chance."""
    for found in _MP3_SYNC.finditer(data, start, start + _MP3_SEARCH):
        place = found.start()
        if all(place := (size := _frame_size(data, place)) and place + size for _ in range(3)):
            return found.start()
    return None


def _mp3(data: bytes) -> bytes:
    """The MP3 with its true number of frames in front, as libsndfile trusts that or guesses."""
    start = frames = 0
    while size := _frame_size(data, start):
        start, frames = start + size, frames + 1
    if start > len(data) or (start > len(data) - 4 and data.startswith(b"\xff", start)):
        raise _cut_short("it ends inside a frame")
    mpeg_1, mono = data[1] & 8, data[3] >> 6 == 3
    info = 4 + ((17 if mono else 32) if mpeg_1 else (9 if mono else 17))
    name, flags = data[info : info + 4], int.from_bytes(data[info + 4 : info + 8], "big")
    counted = name in (b"Xing", b"Info") and flags & 1
    stated = int.from_bytes(data[info + 8 : info + 12], "big") if counted else 0
    if _next_frames(data, start + _tag_size(data, start)) is not None or 0 < stated < frames - 2:
        raise BadValueError("the MP3 file is damaged, or several joined together; encode it anew")
    if stated > frames:
        raise _cut_short(f"its header promises {stated} frames, and {frames - 1} are there")
    if stated:
        return data
    if counted:  # by an encoder that could not go back to fill it in
        return data[: info + 8] + struct.pack(">I", frames - 1) + data[info + 12 : start]
    header = bytes([0xFF, data[1] | 1, data[2] & 0x0C | 0x90, data[3]])
    count = header.ljust(info, b"\0") + b"Xing" + struct.pack(">II", 1, frames)
    return count.ljust(_frame_size(header, 0), b"\0") + data[:start]


def whole_file(data: bytes) -> bytes:
    """The file as libsndfile should see it. A FLAC file is checked as it is decoded."""
    if not data:
        raise BadValueError("the file is empty")
    while size := _tag_size(data, 0):
        _check_size(size + 1, len(data))
        data = data[size:]
    if re.match(rb"(RIFF|RIFX|RF64)....WAVE", data, re.DOTALL):
        return _wav(data)
    if data.startswith(b"OggS"):
        _check_ogg(data)
    elif re.match(rb"FORM....AIF[FC]", data, re.DOTALL):
        _check_size(int.from_bytes(data[4:8], "big") + 7, len(data))  # less a byte of padding
    elif data.startswith(b"NIST_1A"):
        _check_sphere(data)
    elif not data.startswith(b"fLaC"):
        start = 0 if _frame_size(data, 0) else _next_frames(data, 0)
        if start is None:
            raise BadValueError(
                f"it is not a WAV, FLAC, Ogg, MP3, AIFF or SPHERE file: it starts with {data[:8]!r}"
            )
        return _mp3(data[start:])
    return data
