"""JPEG files that are damaged, and others that are odd but harmless."""

from photos import encode, photo

PIXELS = photo(120, 160)
BASELINE = encode(PIXELS, quality=90)
PROGRESSIVE = encode(PIXELS, quality=90, progressive=True)
RESTARTS = encode(PIXELS, quality=90, restart_marker_rows=1)
END = b"\xff\xd9"
TRAILER = b"\0\0\1\nVendor" + bytes(range(1, 256)) * 2
MIDDLE = len(BASELINE) // 2


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def with_thumbnail(file):
    return file[:2] + segment(0xE1, b"Exif\0\0" + encode(photo(8, 8))) + file[2:]


def resized_header(file, marker, height, width):
    at = file.index(bytes([0xFF, marker])) + 5
    return file[:at] + height.to_bytes(2) + width.to_bytes(2) + file[at + 4 :]


def with_scans_repeated(file, times):
    """Repeats the scan that gives the first luma AC values, which is legal if they are whole."""
    start = file.index(b"\xff\xda", file.index(b"\xff\xda") + 2)
    scan = bytearray(file[start : file.index(b"\xff\xc4", start)])
    scan[9] = 0
    return file[:start] + bytes(scan) * times + END


DAMAGED = {
    "cut in the header": (BASELINE[:100], "truncated"),
    "cut after the crop": (BASELINE[:-50], "truncated"),
    "cut, with a thumbnail": (with_thumbnail(BASELINE)[:-50], "truncated"),
    "cut and filled with zeros": (BASELINE[:MIDDLE] + bytes(MIDDLE), "truncated"),
    "cut and filled with many zeros": (BASELINE[:MIDDLE] + bytes(20 * MIDDLE), "truncated"),
    "cut, with a trailer": (BASELINE[:MIDDLE] + TRAILER, "truncated"),
    "cut, with a web page": (BASELINE[:-50] + b"<html>Bad gateway</html>\n" * 40, "truncated"),
    "cut before a restart": (RESTARTS[: RESTARTS.rindex(b"\xff\xd6")], "truncated"),
    "progressive, cut between scans": (PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")], "truncated"),
    "progressive, cut, with a trailer": (PROGRESSIVE[:-50] + TRAILER, "truncated"),
    "cut and ended": (BASELINE[:MIDDLE] + END, "premature end"),
    "progressive, cut": (PROGRESSIVE[:-50], "truncated"),
    "a stretch lost": (BASELINE[:MIDDLE] + BASELINE[MIDDLE + 500 :], "corrupt"),
    "a stretch repeated": (BASELINE[: MIDDLE + 500] + BASELINE[MIDDLE:], "corrupt"),
    "no such code": (BASELINE[:MIDDLE] + b"\xff\0" * 8 + BASELINE[MIDDLE:], "bad Huffman code"),
    "a huge size": (resized_header(PROGRESSIVE, 0xC2, 65_000, 65_000), "truncated"),
    "endless scans": (with_scans_repeated(PROGRESSIVE, 300), "over 256 scans"),
}
HARMLESS = {
    "trailing bytes": BASELINE + b"made by a camera" * 100,
    "no end marker": BASELINE[:-2],
    "half an end marker": BASELINE[:-1],
    "a trailer for an end marker": BASELINE[:-2] + TRAILER,
    "zeros for an end marker": BASELINE[:-2] + bytes(4096),
    "a second image for an end marker": BASELINE[:-2] + encode(photo(20, 20))[:300],
    "restarts, and no end marker": RESTARTS[:-2] + TRAILER,
    "progressive, and no end marker": PROGRESSIVE[:-2],
    "stray bytes between scans": PROGRESSIVE.replace(b"\xff\xda", b"junk\xff\xda"),
    "a second image": BASELINE + encode(photo(20, 20))[:300],
    "a thumbnail": with_thumbnail(BASELINE),
    "zeros before the end": BASELINE[:-2] + bytes(333) + END,
    "text before the end": BASELINE[:-2] + b"firmware 1.02" + END,
    "fill before markers": RESTARTS.replace(b"\xff\xd3", b"\xff\xff\xff\xd3"),
    "zeros before a restart": RESTARTS.replace(b"\xff\xd3", b"\0\0\0\xff\xd3"),
    "stray bytes in the header": BASELINE.replace(b"\xff\xc0", b"\0\1\2\xff\xc0", 1),
}
