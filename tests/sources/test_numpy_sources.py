"""NumpyFiles and NumpyRows against np.load."""

import io
import os
import pickle
import random
import shutil
import tracemalloc
import warnings

import numpy as np
import psutil
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from pyfastio._cli import main

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 longdouble clongdouble".split()


def encoded(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b"", version=1):
    size = len(text).to_bytes(2 if version == 1 else 4, "little")
    return b"\x93NUMPY" + bytes([version, 0]) + size + text.encode("latin-1") + data


def write(folder, arrays):
    """Arrays, or the contents of files, by name or else numbered."""
    named = arrays if isinstance(arrays, dict) else {f"{n:03}.npy": a for n, a in enumerate(arrays)}
    for name, array in named.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(array if isinstance(array, bytes) else encoded(array))
    return folder


def noise(shape, dtype, seed=0):
    """Any bits at all, so NaNs of every kind too."""
    count, dtype = int(np.prod(shape)), np.dtype(dtype)
    bits = np.random.default_rng(seed).integers(2 if dtype.kind == "b" else 256, size=count * 32)
    return bits.astype(np.uint8)[: count * dtype.itemsize].view(dtype).reshape(shape)


def native(array):
    return array if array.dtype.isnative else array.byteswap().view(array.dtype.newbyteorder())


def loaded(source, field="data", **options):
    with fio.Loader(source, 5, **options) as loader:
        return [sample for batch in loader for sample in batch[field]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_byte_order_version_and_order_in_one_batch(tmp_path, dtype):
    shapes = [(3, 4, 5), (2, 0, 3), (1, 7, 2), (6, 1, 1), (4, 3, 2)]
    forms = [(end, v, order) for end in "<>" for v in (1, 2, 3) for order in "CF"]
    random.Random(0).shuffle(forms)
    files = [
        encoded(noise(shapes[n % 5], np.dtype(dtype).newbyteorder(end), n).copy(order), (v, 0))
        for n, (end, v, order) in enumerate(forms)
    ]
    expected = snapshot([native(np.load(io.BytesIO(file))) for file in files])
    source = fio.NumpyFiles(write(tmp_path, files))
    assert snapshot(loaded(source, ragged="data", threads=2)) == expected
    assert snapshot(loaded(source, ragged="data", threads=0)) == expected
    assert snapshot([source[index] for index in range(12)]) == [[("data", e)] for e in expected]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,) * 29 + (2, 3), (70, 300, 9)])
def test_odd_and_large_shapes_load_cache_and_pack(tmp_path, shape):
    arrays = [noise(shape, ">f4", n).copy("CF"[n % 2]) for n in range(3)]
    folder, expected = write(tmp_path / "a", arrays), snapshot(list(map(native, arrays)))
    fio.pack(folder, tmp_path / "a.fio")
    assert snapshot(loaded(folder)) == snapshot(loaded(tmp_path / "a.fio")) == expected
    with fio.Loader(folder, 3, cache="memory") as loader:
        assert [snapshot(list(next(iter(loader))["data"])) for _ in range(3)] == [expected] * 3


@pytest.mark.parametrize(
    "text",
    [
        '{"shape": (2, 3), "descr": "<i2", "fortran_order": False}',
        "{'descr':'<i2','fortran_order':False,'shape':(2,3,)}",
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        "{'descr': 'int16', 'fortran_order': False, 'shape': (2, 3), }" + " " * 5000 + "\n",
    ],
    ids=["reordered", "tight", "python2", "padded"],
)
def test_headers_of_other_writers(tmp_path, text):
    array = np.arange(6, dtype="<i2").reshape(2, 3)
    folder = write(tmp_path, [with_header(text, array.tobytes() + b"more")] * 2)
    assert snapshot(loaded(folder)) == snapshot(loaded(folder, cache="memory"))
    assert snapshot(loaded(folder)) == snapshot([array] * 2)


@pytest.mark.skipif(np.dtype("g").itemsize == 8, reason="a long double is a float64 here")
def test_long_doubles_are_sliced_but_neither_packed_nor_given_to_torch(tmp_path):
    array = np.arange(12, dtype=np.longdouble).reshape(2, 6) / 3
    path = write(tmp_path, [array]) / "000.npy"
    pipeline = [T.Slice(start=-1, end=4, out_of_bounds="pad"), T.RandomFlip(0, p=1)]
    expected = np.pad(array, ((0, 0), (1, 0)))[:, 4::-1]
    assert np.array_equal(loaded(path, pipeline=pipeline), expected)
    with pytest.raises(ValueError, match="'data' holds long doubles.*between platforms"):
        fio.pack(path, tmp_path / "a.fio")
    assert os.listdir(tmp_path) == ["000.npy"]
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="torch lacks.*T.Convert"):
        loaded(path, output="torch")
    narrowed = loaded(path, pipeline=[T.Convert("float64")], output="torch")
    assert narrowed[1].tolist() == array[1].astype(float).tolist()


def test_differing_shapes_need_ragged(tmp_path):
    with pytest.raises(fio.DataError, match=r"000\.npy.*001\.npy.*ragged=\['data'\]"):
        loaded(write(tmp_path, [np.zeros(2), np.zeros(3)]))


GOOD = encoded(np.zeros(4, np.float32))
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': %s, }"
BAD = {
    "is empty": b"",
    "not a .npy file": b"hello, this is text",
    "zip archive": b"PK\x03\x04" + bytes(40),
    "cut short within its header": GOOD[:40],
    "has 143 bytes, .* needs 144": GOOD[:-1],
    "version, 4.0, is unknown": GOOD[:6] + b"\4" + GOOD[7:],
    "header is damaged": with_header(HEADER % "(-4,)"),
    "structured": encoded(np.zeros(4, "f4,i4")),
    "long doubles, '<f12'": GOOD.replace(b"'<f4', ", b"'<f12',"),
    "holds '<U1'": encoded(np.array(["a"])),
    "needs 4,000,000,000,0": with_header(HEADER % "(1000000000000,)"),
    r"2\*\*48 elements": with_header(HEADER % "(4294967296, 4294967296)"),
    "header has 4,294,967,295 bytes, over the limit": b"\x93NUMPY\2\0\xff\xff\xff\xff" + GOOD,
    "float64 of shape .* first file holds float32": encoded(np.zeros(4)),
    r"shape \(2, 2\), but the first file holds float32 of rank 1": encoded(np.zeros((2, 2), "f4")),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_with_its_cause_before_anything_is_allocated(tmp_path, cause):
    source = fio.NumpyFiles(write(tmp_path, [GOOD, GOOD, BAD[cause], GOOD]))
    tracemalloc.start()
    try:
        with pytest.raises(fio.DataError, match=rf"sample 2 \(002\.npy\).*{cause}"):
            loaded(source, threads=0)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_a_bad_first_file_fails_at_its_own_turn(tmp_path):
    source = fio.NumpyFiles(write(tmp_path, [b"", GOOD]))
    assert source[1]["data"].tolist() == [0] * 4
    with pytest.raises(fio.DataError, match=r"000\.npy.*empty"):
        fio.NumpyFiles(tmp_path, ["000.npy"])


def test_bad_files_can_be_replaced_or_skipped(tmp_path):
    files = [encoded(np.full(3, n)) for n in range(6)]
    files[0], files[4] = b"", files[4][:-1]
    options = {"on_error": "replace", "fields": ["data", "__index__"]}
    with warnings.catch_warnings(action="ignore"):
        with fio.Loader(write(tmp_path / "a", files), 6, **options) as loader:
            batch = next(iter(loader))
        assert list(fio.pack(tmp_path / "a", tmp_path / "a.fio", on_error="skip").skipped) == [0, 4]
    assert batch["__valid__"].tolist() == [False, True, True, True, False, True]
    assert (batch["data"] == batch["__index__"][:, None]).all()


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_file_runs_code(tmp_path):
    sprung = tmp_path / "sprung"
    call = f"(__import__('os').mkdir({ascii(str(sprung))}) or 1,)"
    write(tmp_path, [np.array([Trap(sprung)]), with_header(HEADER % call, bytes(4))])
    for name, cause in [("000.npy", "never unpickled"), ("001.npy", "damaged")]:
        for opener in (fio.NumpyRows, lambda path: fio.NumpyFiles(files=[path])):
            with pytest.raises(fio.DataError, match=f"{name}.*{cause}"):
                opener(tmp_path / name)
    assert not sprung.exists()
    np.load(tmp_path / "000.npy", allow_pickle=True)
    assert sprung.exists()


def test_a_mutated_header_gives_numpys_array_or_a_data_error(tmp_path):
    rng, files = random.Random(0), []
    pieces = [*"0123456789(),'\" {}:<>|=L[]-\\\n\0", "True", "False", "f4", "u4", "O", "9" * 30]
    for _ in range(600):
        version = rng.randint(1, 3)
        original = encoded(noise((3, 4), "<i4").copy(rng.choice("CF")), (version, 0))
        text = original[10 if version == 1 else 12 : 128].decode().rstrip()
        for _ in range(rng.randint(0, 2)):
            place = rng.choice([rng.randrange(len(text)), rng.randrange(len(text) - 9, len(text))])
            text = text[:place] + rng.choice([*pieces, ""]) + text[place + rng.randrange(2) :]
        data = bytearray(with_header(text + "\n", original[128:], version))
        if rng.random() < 0.2:
            data[rng.randrange(len(data) - 48)] ^= 1 << rng.randrange(8)
        files.append(bytes(data[: rng.randrange(len(data))] if rng.random() < 0.1 else data))
    source, refused = fio.NumpyFiles(write(tmp_path, [original, *files])), 0
    batches = iter(fio.Loader(source, 1, indices=range(1, len(source)), threads=0))
    for index, file in enumerate(files, 1):
        try:
            array = next(batches)["data"][0]
        except fio.DataError as error:
            assert f"{index:03}.npy" in str(error)
            with pytest.raises(fio.DataError):
                source[index]
            refused += 1
            continue
        with warnings.catch_warnings(action="ignore"):
            # numpy takes Python 2's long integers only up to version 2.
            expected = np.load(io.BytesIO(file.replace(b"NUMPY\3", b"NUMPY\2", 1)))
        assert snapshot(array) == snapshot(source[index]["data"]) == snapshot(native(expected))
    assert 200 < refused < 450


CHANGES = {
    "cut short": lambda array: encoded(array)[:-1],
    "cut short or replaced": lambda array: encoded(array[:1]),
    "replaced: its header": lambda array: encoded(np.asfortranarray(array)),
    "its header is not": lambda array: encoded(array.view(np.float32)),
    "cannot open": None,
}


@pytest.mark.parametrize("pipeline", [[], [T.Slice(end=1, axes=0)]], ids=["whole", "region"])
@pytest.mark.parametrize("cause", CHANGES)
def test_a_file_that_changes_after_its_header_was_read(tmp_path, cause, pipeline):
    array = np.arange(12, dtype=np.int32).reshape(3, 4)
    path = write(tmp_path, [array, array]) / "001.npy"
    sources = fio.NumpyFiles(tmp_path), fio.NumpyRows([tmp_path / "000.npy", path])
    loaded(sources[0], threads=0)
    if CHANGES[cause]:
        path.write_bytes(CHANGES[cause](array))
    else:
        path.unlink()
    for source in sources:
        with pytest.raises(fio.DataError, match=rf"001\.npy.*{cause}"):
            loaded(source, pipeline=pipeline, threads=1)
    path.write_bytes(encoded(np.asfortranarray(-array)))
    assert sources[0][1]["data"].tolist() == loaded(sources[0])[1].tolist() == (-array).tolist()


def test_headers_are_read_once(tmp_path, monkeypatch):
    source = fio.NumpyFiles(write(tmp_path, [np.full(n, n) for n in range(7)]))
    first = snapshot(loaded(source, ragged="data"))
    monkeypatch.setattr("pyfastio._sources.npy.stores.read_heads", None)
    assert snapshot(loaded(source, ragged="data")) == first


def test_no_file_is_held_open(tmp_path):
    paths = sorted(write(tmp_path, [np.zeros((2, 3))] * 100).iterdir())
    process = psutil.Process()
    count = getattr(process, "num_fds", None) or process.num_handles
    before = count()
    sources = [fio.NumpyFiles(tmp_path), fio.NumpyRows(paths)]
    assert [len(loaded(source, threads=0)) for source in sources] == [100, 200]
    assert count() < before + 10


def values(source):
    return [int(value) for value in loaded(source)]


@pytest.fixture
def tree(tmp_path):
    names = ["b.npy", "z.NPY", "a/é 1.npy", "a/deep/x.npy", "c/x_y.npy", "c/._x.npy", ".h/x.npy"]
    return write(tmp_path / "tree", {name: np.array(n) for n, name in enumerate(names)})


def test_finding_files(tree, monkeypatch):
    (tree / "notes.txt").write_bytes(b"")
    assert values(fio.NumpyFiles(tree)) == values(tree) == [0, 1, 2, 3, 4]
    assert values(fio.NumpyFiles(tree, file_filter="x*.npy")) == [3, 4]
    assert values(fio.NumpyFiles(tree, ["c/x_y.npy", tree / "b.npy", "b.npy"])) == [4, 0, 0]
    assert values(fio.NumpyFiles(tree / "c", ["x_y.npy", "../b.npy"])) == [4, 0]
    monkeypatch.chdir(tree / "a")
    source = fio.NumpyFiles(files=["deep/x.npy", tree / "b.npy"])
    monkeypatch.undo()
    assert values(source) == [3, 0]


def test_a_folder_is_opened_as_what_most_of_its_files_are(tmp_path):
    write(tmp_path, {"a/0.npy": GOOD, "a/0.png": b"", "a/1.npy": GOOD, "a/0.txt": b""})
    assert isinstance(fio.open(tmp_path), fio.NumpyFiles)
    with pytest.warns(match="passed over 2"):
        assert isinstance(fio.open(write(tmp_path, {"a/1.png": b""})), fio.ImageFolder)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("c/x_y.npy\na/é 1.npy", "utf-8"),
        ("c/x_y.npy\r\na/é 1.npy\r\n\r\n", "utf-8-sig"),
        ("c\\x_y.npy\r\na\\é 1.npy\r\n", "utf-16"),
        ('# not b.npy\n\n  ./c/x_y.npy\t\r"a/é 1.npy"\n', "cp1252"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_a_file_list_as_people_save_it(tree, tmp_path, text, encoding):
    for folder, root in [(tree, None), (tmp_path, tree)]:
        (folder / "list.txt").write_bytes(text.encode(encoding))
        assert values(fio.NumpyFiles(root, file_list=folder / "list.txt", comments=True)) == [4, 2]


def test_comments_in_a_file_list_are_counted_unless_they_are_declared(tmp_path):
    np.save(tmp_path / "#1.npy", 1)
    np.save(tmp_path / "2.npy", 2)
    (path := tmp_path / "list.txt").write_text("#1.npy\n# 2.npy\n2.npy\n#3.npy\n")
    with pytest.warns(UserWarning, match=r"line 2: passed over 2 line\(s\).*comments=True"):
        assert [sample["data"] for sample in fio.NumpyFiles(file_list=path)] == [1, 2]
    assert [sample["data"] for sample in fio.NumpyFiles(file_list=path, comments=True)] == [2]
    assert len(fio.NumpyFiles(file_list=path, comments=False)) == 4


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_arguments_that_cannot_work(tree):
    (tree / "list.txt").write_bytes(b"b.npy\nb.npy,3\n")
    for options, cause in [
        ({}, "needs a root"),
        ({"root": ["b.npy"]}, "pass a list as files="),
        ({"root": tree / "absent*.npy"}, "found no .npy file at"),
        ({"root": tree / "b.npy"}, "NumpyRows"),
        ({"files": []}, "empty"),
        ({"files": {"b.npy"}}, "in order"),
        ({"files": ["b.npy"], "file_list": "x"}, "not both"),
        ({"root": tree, "file_filter": "*.x"}, r"no files that match '\*\.x'"),
        ({"file_list": tree / "list.txt"}, "line 2: there is no file 'b.npy,3'"),
        ({"file_list": tree / "b.npy"}, "b.npy: line 1"),
        ({"root": tree, "files": {"x": ["b.npy"], "y": ["b.npy"] * 2}}, "same number"),
        ({"root": tree, "fields": {"x": fio.fields.Int}}, "fields names 'x'"),
        ({"root": tree, "fields": {"data": fio.fields.Image}}, "the field holds uint8"),
    ]:
        with pytest.raises(fio.FastioError, match=cause):
            fio.NumpyFiles(**options)


def test_paired_files_name_the_one_that_is_bad(tmp_path):
    write(tmp_path, {"x0": np.ones(2), "x1": np.ones(2), "y0": np.array(5), "y1": b"?"})
    source = fio.NumpyFiles(tmp_path, {"x": ["x0", "x1"], "y": ["y0", "y1"]})
    assert snapshot(source[0]) == snapshot({"x": np.ones(2), "y": 5})
    assert len(loaded(source, "x", fields="x")) == 2
    with pytest.raises(fio.DataError, match="field 'y': .*y1: it is not a .npy file"):
        loaded(source, "y")


def test_rows_side_by_side_and_end_to_end(tmp_path, monkeypatch):
    x, y = noise((700, 3, 5), "<f4"), noise(700, "i2")
    parts = [x[:300], x[:0], np.asfortranarray(x[300:400]), x[400:].byteswap().view(">f4")]
    paths = sorted(write(tmp_path / "x", parts).iterdir())
    source = fio.NumpyRows({"x": paths, "y": write(tmp_path, {"y.npy": y}) / "y.npy"})
    assert source.fields == {"x": fio.fields.Array("f4", (3, 5)), "y": fio.fields.Array("i2", ())}
    assert snapshot(source[-1]) == snapshot({"x": x[-1], "y": int(y[-1])})
    with fio.Loader(source, 600, shuffle=True, fields=["x", "y", "__index__"]) as loader:
        batches = list(loader)
    assert len(batches) == 2
    for batch in batches:
        ids = batch.pop("__index__")
        assert snapshot(batch) == snapshot({"x": x[ids], "y": y[ids]})
    monkeypatch.setattr("pyfastio._sources.npy.rows._RUN_SIZE", 500)
    fio.pack(source, tmp_path / "a.fio")
    assert snapshot(loaded(tmp_path / "a.fio", "x")) == snapshot(list(x))
    assert snapshot(loaded(tmp_path / "a.fio", "y")) == snapshot(list(y))
    assert snapshot(loaded(tmp_path / "y.npy")) == snapshot(list(y))
    with pytest.raises(fio.DataError, match="gives 300 rows, but .*y.npy gives 700"):
        fio.NumpyRows({"x": paths[0], "y": tmp_path / "y.npy"})


def test_rows_declared_as_images_and_labels(tmp_path):
    x, y = noise((6, 8, 9, 3), "u1"), np.arange(6, dtype=np.uint8)
    write(tmp_path, {"x.npy": x, "y.npy": y})
    kinds = {"image": fio.fields.Image, "label": fio.fields.Int}
    source = fio.NumpyRows({"image": tmp_path / "x.npy", "label": tmp_path / "y.npy"}, fields=kinds)
    fio.pack(source, tmp_path / "a.fio")
    expected = snapshot([{"image": x[:, 1:4, 2:6], "label": y.astype(np.int64)}])
    for each in (source, tmp_path / "a.fio"):
        with fio.Loader(each, 6, pipeline=[T.Crop(1, 2, 3, 4)]) as loader:
            assert snapshot(loader) == expected
    for path in (tmp_path / "x.npy", write(tmp_path / "each", list(x))):
        images = fio.open(path, fields={"data": fio.fields.Image})
        assert snapshot(loaded(images, pipeline=[T.CenterCrop(7)])) == snapshot(list(x[:, :7, 1:8]))


def test_resuming_follows_moved_data_and_refuses_other_data(tmp_path):
    write(tmp_path / "a", [np.arange(6) + n for n in range(6)])
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    openers = [
        lambda folder, n: fio.NumpyFiles(files=sorted((tmp_path / folder).iterdir())[n : n + 5]),
        lambda folder, n: fio.NumpyRows(tmp_path / folder / f"00{n}.npy"),
    ]
    for opener in openers:
        first, moved, other = (
            fio.Loader(opener(*place), 2, shuffle=True, threads=0)
            for place in [("a", 0), ("b", 0), ("a", 1)]
        )
        batches = iter(first)
        next(batches)
        moved.load_state_dict(state := first.state_dict())
        assert snapshot(moved) == snapshot(list(batches))
        with pytest.raises(fio.FastioError):
            other.load_state_dict(state)


def test_worker_processes_give_the_same_bytes(tmp_path):
    write(tmp_path, [noise((4, 9, 9, 3), "u1", n) for n in range(7)])
    rows = fio.NumpyRows(tmp_path / "000.npy")
    assert snapshot(loaded(pickle.loads(pickle.dumps(rows)))) == snapshot(loaded(rows))
    options = {"pipeline": [T.RandomSlice(2, axes=0), T.RandomResizedCrop(4)], "shuffle": True}
    apart = loaded(tmp_path, processes=1, cache="memory", **options)
    assert snapshot(apart) == snapshot(loaded(tmp_path, threads=0, **options))


def test_the_command_packs_describes_verifies_and_unpacks(tmp_path, capsys):
    arrays = {"a.npy": noise((2, 3), "f4"), "b/c.npy": noise((4, 1), "f4")}
    folder, packed, out = write(tmp_path / "in", arrays), tmp_path / "a.fio", tmp_path / "out"

    def run(*arguments):
        return main(list(map(str, arguments))), capsys.readouterr().out

    assert run("pack", folder, packed)[0] == run("unpack", packed, out)[0] == 0
    assert [(out / name).read_bytes() for name in arrays] == list(map(encoded, arrays.values()))
    assert "data: Array(dtype='float32', shape=(None, None))" in run("info", folder)[1]
    assert "data: Array(dtype='float32', shape=(3,))" in run("info", folder / "a.npy")[1]
    assert run("verify", folder)[0] == run("verify", folder / "a.npy")[0] == 0
    assert run("unpack", folder / "a.npy", tmp_path / "rows")[0] == 0
    assert snapshot(np.load(tmp_path / "rows" / "data" / "1.npy")) == snapshot(arrays["a.npy"][1])
    write(folder, {"b/d.npy": encoded(arrays["a.npy"])[:-1]})
    status, said = run("verify", folder)
    assert status == 1 and "b/d.npy" in said and "1 bad of 3" in said
