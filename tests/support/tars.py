"""Tar files for tests, written by Python's own tarfile."""

import io
import json
import tarfile

from photos import encode, photo


def member(name, kind=tarfile.REGTYPE, **settings):
    info = tarfile.TarInfo(name)
    info.type = kind
    for setting, value in settings.items():
        setattr(info, setting, value)
    return info


def tar_bytes(members, format=tarfile.PAX_FORMAT, compression=""):
    """`members` maps or pairs names, or TarInfos, with bytes. None makes a folder of a name."""
    file = io.BytesIO()
    with tarfile.open(
        fileobj=file, mode=f"w:{compression}", format=format, encoding="utf-8"
    ) as tar:
        for name, data in members.items() if isinstance(members, dict) else members:
            kind = tarfile.DIRTYPE if data is None else tarfile.REGTYPE
            info = member(name, kind) if isinstance(name, str) else name
            info.size = len(data or b"")
            tar.addfile(info, io.BytesIO(data or b""))
    return file.getvalue()


def write_tar(path, members, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tar_bytes(members, **options))
    return path


def jpeg(number):
    return encode(photo(16, 24, seed=number))


def web_members(numbers):
    """A WebDataset sample for each number."""
    return {
        f"{number:04}.{extension}": data
        for number in numbers
        for extension, data in {
            "jpg": jpeg(number),
            "cls": b"%d" % (number * 7),
            "json": json.dumps({"number": number}).encode(),
        }.items()
    }


def write_shards(folder, shards=3, each=4):
    """Sample `i` of the result is `web_members([i])`."""
    return [
        write_tar(folder / f"train-{n:03}.tar", web_members(range(n * each, (n + 1) * each)))
        for n in range(shards)
    ]
