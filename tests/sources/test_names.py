"""`"__name__"` and `source.column`, from every source and under every option of the loader."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from betons import golden_file
from loading import snapshot
from packs import put
from photos import encode, photo
from places import ROOT
from scenes import save, write_scenes
from sounds import encoded, voice
from tars import write_tar

COUNT = 6
PATHS = sorted(f"{'ab'[n % 2]}/é {n}.v2.jpg" for n in range(COUNT))
KEYS = [f"part/{n:04d}" for n in range(COUNT)]
IDS = [str(n) for n in range(COUNT)]


def picture(number, side=16):
    return encode(photo(side, side, seed=number))


def photos(root):
    return put(root / "photos", {path: picture(n) for n, path in enumerate(PATHS)})


def folder(root):
    return fio.open(photos(root)), PATHS


def sounds(root):
    files = {f"{n // 3}/{n}.wav": encoded(voice(500, n)) for n in range(COUNT)}
    return fio.open(put(root / "sounds", files)), list(files)


def class_tar(root):
    members = [(f"data/train/{path}", picture(n)) for n, path in enumerate(PATHS)]
    return fio.open(write_tar(root / "classes.tar", members)), PATHS


def shard(root, keys=KEYS, **options):
    """The largest member, by which messages name a sample, has a dot in its extension."""
    members = [
        (f"{key}.{extension}", data)
        for n, key in enumerate(keys)
        for extension, data in [("jpg", picture(n)), ("Big.txt", b"x" * 999 * n), ("cls", b"1")]
    ]
    return fio.TarShards(write_tar(root / "shard.tar", members), **options), keys


def renamed_shard(root):
    return shard(root, rename={"image": "jpg"}, fields={"image": fio.fields.Image})


def dotted_keys(root):
    keys = [f"clip.{n}.mp4_{n}" for n in range(COUNT)]
    members = [(f"{key}.{end}", picture(0)) for key in keys for end in ("jpg", "png")]
    source = fio.TarShards(write_tar(root / "dots.tar", members), rename={"a": "jpg", "b": "png"})
    return source, keys


def manifest(root):
    rows = [f"./{path},{n}" for n, path in enumerate(PATHS)]
    rows[1] = f"{root / 'photos' / PATHS[1]},1"
    (photos(root) / "list.csv").write_text("\n".join(["image,label", *rows]), "utf-8")
    return fio.open(root / "photos" / "list.csv"), PATHS


def table(root):
    (root / "table.csv").write_text("\n".join(["size,label", *(f"{n}.5,{n}" for n in IDS)]))
    return fio.open(root / "table.csv"), IDS


def coco(root):
    document = write_scenes(root, COUNT)
    names = [image["file_name"] for image in sorted(document["images"], key=lambda i: i["id"])]
    return fio.Coco(root / "images", save(document, root / "instances.json")), names


def npy_files(root):
    (root / "arrays").mkdir()
    for n in IDS:
        np.save(root / "arrays" / f"{n}.npy", np.zeros((2, 2)))
    return fio.open(root / "arrays"), [f"{n}.npy" for n in IDS]


def npy_rows(root):
    np.save(root / "rows.npy", np.zeros((COUNT, 2)))
    return fio.open(root / "rows.npy"), IDS


def beton(root):
    source = fio.open(golden_file("fields", root))
    return source, [str(n) for n in range(len(source))]


def dataset(root):
    return fio.open([{"label": n} for n in range(COUNT)]), IDS


def paired(root):
    put(root / "captions", {path.replace(".jpg", ".txt"): b"a photo" for path in PATHS})
    return fio.Files({"image": photos(root), "text": root / "captions"}), PATHS


def parquet(root):
    """Its first sample has no path."""
    arrow = pytest.importorskip("pyarrow", exc_type=ImportError)
    tables = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
    cells = [{"bytes": picture(0), "path": path} for path in [None, *PATHS[1:]]]
    tables.write_table(arrow.table({"image": cells}), root / "a.parquet")
    return fio.open(root / "a.parquet"), ["0", *PATHS[1:]]


SOURCES = [folder, sounds, class_tar, shard, renamed_shard, dotted_keys, manifest, table, coco]
SOURCES += [npy_files, npy_rows, beton, dataset, paired, parquet]


def check_names(source, expected, **options):
    assert source.column("__name__").tolist() == expected
    batches = list(fio.Loader(source, 4, fields=["__index__", "__name__"], shuffle=True, **options))
    assert sum(len(batch["__name__"]) for batch in batches) >= len(expected)
    for batch in batches:
        assert batch["__name__"] == [expected[index] for index in batch["__index__"]]


@pytest.mark.parametrize("make", SOURCES)
def test_every_source_and_its_packs_have_the_same_names(make, tmp_path):
    source, expected = make(tmp_path)
    with source:
        check_names(source, expected)
        fio.pack(source, tmp_path / "one.fio")
    fio.pack(tmp_path / "one.fio", tmp_path / "set", shard_size=4)
    for name in ("one.fio", "set"):
        with fio.open(tmp_path / name) as packed:
            check_names(packed, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"processes": 1},
        {"threads": 0},
        {"last_batch": "pad"},
        {"read_ahead": 1 << 20},
        {"cache": "memory"},
        {"output": "torch"},
    ],
    ids=str,
)
def test_names_under_the_loaders_options(options, tmp_path):
    if "output" in options:
        pytest.importorskip("torch")
    fio.pack(photos(tmp_path), tmp_path / "photos.fio")
    with fio.open(tmp_path / "photos.fio") as source:
        check_names(source, PATHS, **options)


class Stem(fio.Op):
    def transform(self, sample, rng):
        return {"stem": Path(sample["__name__"]).stem}


class Initials(fio.Op):
    def transform_batch(self, batch, rng):
        return {"initial": [name[0] for name in batch["__name__"]]}


@pytest.mark.parametrize("processes", [0, 1])
def test_operations_may_receive_names(processes, tmp_path):
    pipeline = [Stem(on="__name__"), Initials(on="__name__")]
    with fio.Loader(photos(tmp_path), COUNT, pipeline=pipeline, processes=processes) as loader:
        (batch,) = loader
    assert list(batch) == ["image", "label", "stem", "initial"]
    assert batch["stem"] == [path[2:-4] for path in PATHS]
    assert batch["initial"] == list("aaabbb")


def test_names_pass_the_device_stage_in_a_tuple(tmp_path):
    pytest.importorskip("torch")
    pipeline = [Initials(on="__name__"), T.ToDevice(), T.Normalize(0.5, 0.5)]
    options = {"fields": ["__name__", "image", "initial"], "as_tuple": True, "device": "cpu"}
    ((names, images, initials),) = fio.Loader(photos(tmp_path), 9, pipeline=pipeline, **options)
    assert (names, len(images), initials) == (PATHS, COUNT, list("aaabbb"))


def test_names_change_no_bytes_and_no_state(tmp_path):
    pipeline = [T.RandomResizedCrop(8), T.Normalize(0.5, 0.5), T.MixUp(num_classes=2)]

    def loader(*more):
        fields = ["image", "label", "__index__", *more]
        return fio.Loader(tmp_path / "photos", 2, shuffle=True, pipeline=pipeline, fields=fields)

    photos(tmp_path)
    plain, named = loader(), loader("__name__")
    batches = iter(plain)
    next(batches)
    named.load_state_dict(plain.state_dict())
    rest = list(named)
    for batch in rest:
        assert batch.pop("__name__") == [PATHS[index] for index in batch["__index__"]]
    assert snapshot(rest) == snapshot(list(batches))


def test_a_substitute_has_its_own_name(tmp_path):
    (photos(tmp_path) / PATHS[2]).write_bytes(b"no image")
    fields = ["image", "__index__", "__name__"]
    (batch,) = fio.Loader(tmp_path / "photos", COUNT, fields=fields, on_error="replace")
    assert batch["__valid__"].tolist() == [n != 2 for n in range(COUNT)]
    assert batch["__name__"] == [PATHS[index] for index in batch["__index__"]]
    assert PATHS[2] not in batch["__name__"]


def test_a_damaged_name_is_an_error_that_names_the_sample(tmp_path):
    fio.pack(photos(tmp_path), path := tmp_path / "photos.fio")
    path.write_bytes(path.read_bytes().replace(PATHS[3].encode(), PATHS[2].encode()))
    with fio.open(path) as source:
        with pytest.raises(fio.DataError, match=r"sample 3 of .*'__name__'.*checksum"):
            source.column("__name__")
        with pytest.raises(fio.DataError, match=r"sample 3 of .*'__name__'.*checksum"):
            list(fio.Loader(source, 2, fields="__name__"))


def test_an_earlier_releases_set_of_shards_gives_members(tmp_path, monkeypatch):
    """That release recorded the largest member, and nothing of keys. Appending goes on so."""
    members = [
        (f"{key}.{end}", data) for key in KEYS for end, data in [("jpg", picture(0)), ("cls", b"1")]
    ]
    with fio.open(write_tar(tmp_path / "shard.tar", members)) as source:
        with monkeypatch.context() as patch:
            patch.setattr(source, "_key_endings", None)
            fio.pack(source, tmp_path / "set", shard_size=4)
        fio.pack(source, tmp_path / "set", shard_size=4, append=True)
    with fio.open(tmp_path / "set") as packed:
        assert packed.column("__name__").tolist() == [f"{key}.jpg" for key in KEYS] * 2


def test_an_earlier_releases_pack_of_a_folder_gives_paths():
    with fio.open(ROOT / "tests" / "golden" / "jpeg-index-v1.fio") as source:
        assert source.column("__name__").tolist() == ["0000.jpg", "0001.jpg"]


def test_paths_that_are_appended_to_keys_stay_whole(tmp_path):
    flat = put(tmp_path / "flat", {f"{n}.x.jpg": picture(n) for n in range(2)})
    parts = [renamed_shard(tmp_path), (fio.open(flat), ["0.x.jpg", "1.x.jpg"])]
    for source, _ in parts:
        with source:
            fio.pack(source, tmp_path / "set", shard_size=4, append=True)
    with fio.open(tmp_path / "set") as packed:
        assert packed.column("__name__").tolist() == parts[0][1] + parts[1][1]


def test_columns_of_every_kind_that_is_no_media(tmp_path):
    count = 20_000  # More than are read at once.
    samples = [
        {
            "n": n,
            "x": n / 2,
            "text": f"é{n}",
            "tags": {"n": [n]},
            "pair": [n, 1],
            "some": [0] * (1 + n % 2),
        }
        for n in range(count)
    ]
    fio.pack(samples, tmp_path / "all.fio")
    with fio.open(tmp_path / "all.fio") as source:
        for name in ("n", "x", "text", "tags", "pair"):
            column = source.column(name)
            assert isinstance(column, np.ndarray)
            assert column.tolist() == [sample[name] for sample in samples]
        assert source.column("n").dtype == np.int64
        assert np.flatnonzero(source.column("text") == "é17000").tolist() == [17_000]
        assert source.column("some").shapes[:, 0].tolist() == [1, 2] * (count // 2)


def test_a_column_reads_no_media_and_is_the_callers_own(tmp_path):
    source, _ = coco(tmp_path)
    expected = [source[n]["labels"].tolist() for n in range(COUNT)]
    labelled = fio.open(photos(tmp_path))
    for path in [*tmp_path.rglob("*.jpg"), *tmp_path.rglob("*.png")]:
        path.unlink()
    assert [labels.tolist() for labels in source.column("labels")] == expected
    labelled.column("label")[:] = 7
    assert pickle.loads(pickle.dumps(labelled)).column("label").tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("make", "name"), [(folder, "image"), (sounds, "audio"), (npy_files, "data")]
)
def test_media_and_unknown_columns_are_refused(make, name, tmp_path):
    source, _ = make(tmp_path)
    with pytest.raises(fio.UsageError, match=f"'{name}'.* is media.*'__name__'"):
        source.column(name)
    with pytest.raises(fio.UsageError, match="has no field 'lable'.*'__name__'"):
        source.column("lable")


def test_columns_at_a_url_leave_the_media_there(web, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 100, 100, 3), np.uint8)
    files = {f"{n // 20}/{n:02d}.png": encode(image, "PNG") for n, image in enumerate(noise)}
    fio.pack(put(tmp_path / "photos", files), tmp_path / "set", shard_size=20)
    size = sum(map(len, files.values()))
    with web.open(tmp_path / "set") as source:
        requests, sent = web.cost(lambda: source.column("label"))
        assert requests <= 2 and sent < size // 20
        assert web.cost(lambda: source.column("__name__"))[1] < size // 5
        assert source.column("label").tolist() == [0] * 20 + [1] * 20
        check_names(source, list(files))

        def epoch(*more):
            return web.cost(lambda: list(fio.Loader(source, 4, fields=["image", *more])))[0]

        assert epoch("__name__") < epoch() + 10  # The names are read ahead with their samples.
