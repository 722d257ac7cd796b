"""fio.Concat gives what one source of all its members' samples would."""

import os
import pickle
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from combining import SORTS, class_files, class_source, row_packs
from loading import snapshot
from packs import comparable, put, read_all
from photos import encode, photo, pillow_rgb, spoiled_jpeg
from scenes import save, write_scenes
from sounds import encoded, voice
from stored import Rows, check_epoch, flip_sample
from tars import write_shards, write_tar

F = fio.fields
CROP = [T.RandomResizedCrop(16), T.RandomHorizontalFlip()]


def samples_of(*members):
    sources = [fio.open(member) for member in members]
    return [source[index] for source in sources for index in range(len(source))]


@pytest.fixture(scope="module")
def every_sort(tmp_path_factory):
    """Members of every sort, and the pixels and the class of each of their samples."""
    root, members, expected = tmp_path_factory.mktemp("sorts"), [], []
    for seed, sort in enumerate([*SORTS, "pack"]):
        classes = ["ant", "bee", "cat", "dog"][seed % 3 :][:2]
        members.append(class_source(sort, root, classes, seed=seed))
        files = class_files(classes, seed=seed)
        expected += [(pillow_rgb(data), name.split("/")[0]) for name, data in files.items()]
    return members, expected


def test_samples_follow_each_other_with_their_own_classes(every_sort):
    members, expected = every_sort
    with fio.Concat(members) as both:
        assert (len(both), both.classes) == (len(expected), ["ant", "bee", "cat", "dog"])
        for index, (pixels, name) in enumerate(expected):
            np.testing.assert_array_equal(both[index]["image"], pixels)
            assert both.classes[both[index]["label"]] == name
        assert [both.classes[n] for n in both.column("label")] == [name for _, name in expected]
        assert both.column("__source__").tolist() == np.arange(len(members)).repeat(6).tolist()
        assert type(both[-1]["label"]) is int


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 0},
        {"threads": 2},
        {"processes": 2},
        {"cache": "memory"},
        {"read_ahead": 20_000},
        {"cache": "memory", "read_ahead": 1 << 20, "processes": 1},
    ],
    ids=str,
)
def test_batches_are_those_of_a_list_of_the_decoded_samples(every_sort, options):
    members, expected = every_sort
    listed = [{"image": pixels, "label": "abcd".index(name[0])} for pixels, name in expected]
    reference = fio.Loader(listed, 7, shuffle=True, pipeline=CROP, threads=0)
    with fio.Concat(members) as both:
        with fio.Loader(both, 7, shuffle=True, pipeline=CROP, **options) as loader:
            assert [snapshot(loader), snapshot(loader)] == [
                snapshot(reference),
                snapshot(reference),
            ]


@pytest.mark.parametrize("sort", ["folder", "pack", "tar", "parquet"])
def test_decoding_stays_fused_with_the_crop(sort, tmp_path):
    """Only a decoder that sees the resize can work at a reduced scale."""
    members = [class_source(s, tmp_path, ["a"], seed=n) for n, s in enumerate([sort, "folder"])]

    def images(source, approximate):
        loader = fio.Loader(source, 6, pipeline=[T.Resize((4, 4))], approximate=approximate)
        return loader.peek()["image"]

    alone = np.concatenate([images(member, True) for member in members])
    np.testing.assert_array_equal(images(fio.Concat(members), True), alone)
    assert (images(fio.Concat(members), False) != alone).any()


def test_names_are_the_members_own_or_else_the_id(tmp_path):
    shards = fio.TarShards(
        write_shards(tmp_path, 1, 2), fields={"image": F.Image}, rename={"image": "jpg"}
    )
    put(tmp_path / "loose", {"x.y.jpg": encode(photo(8, 8))})
    nameless = [{"image": photo(8, 8)}] * 40
    both = fio.Concat([nameless[:21], shards, fio.Files(tmp_path / "loose/*.jpg"), nameless])
    expected = [str(index) for index in range(len(both))]
    expected[21:24] = "0000", "0001", "x.y.jpg"
    assert both.column("__name__").tolist() == expected
    for options in ({}, {"read_ahead": 1 << 20}):
        batch = fio.Loader(both, 64, fields=["__name__"], **options).peek()
        assert batch["__name__"] == expected
    fio.pack(both, tmp_path / "all.fio")
    assert fio.open(tmp_path / "all.fio").column("__name__").tolist() == expected


@pytest.mark.parametrize("options", [{}, {"shard_size": 20}, {"recode": True}], ids=str)
def test_a_pack_of_it_has_its_samples_names_and_classes(every_sort, options, tmp_path):
    with fio.Concat(every_sort[0]) as both:
        fio.pack(both, tmp_path / "all.fio", **options)
        assert read_all(tmp_path / "all.fio") == [comparable(each) for each in samples_of(both)]
        with fio.open(tmp_path / "all.fio") as packed:
            assert packed.classes == both.classes
            assert packed.column("__name__").tolist() == both.column("__name__").tolist()


def test_an_executor_packs_it(tmp_path):
    both = fio.Concat(row_packs(tmp_path, [5, 7]))
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        fio.pack(both, tmp_path / "set", shard_size=4, executor=executor)
    assert check_epoch(fio.Loader(tmp_path / "set", 5), Rows(12)) == list(range(12))


def test_boxes_and_masks_move_with_their_images(tmp_path):
    pytest.importorskip("pycocotools")
    path = save(write_scenes(tmp_path, 6), tmp_path / "instances.json")
    coco = fio.Coco(tmp_path / "images", path, masks=True)
    fio.pack(coco, tmp_path / "coco.fio")
    options = {"pipeline": CROP, "shuffle": True, "fields": [*coco.fields]}
    twice = fio.Loader(coco, 5, indices=[*range(len(coco))] * 2, threads=0, **options)
    both = fio.Loader(fio.Concat([coco, tmp_path / "coco.fio"]), 5, **options)
    assert snapshot(both) == snapshot(twice)


def test_mask_files_move_with_their_images(tmp_path):
    for n in range(4):
        labels = (photo(24, 32, seed=n, channels=1) // 64).astype(np.uint8)
        put(tmp_path, {f"i/{n}.jpg": encode(photo(24, 32, n)), f"m/{n}.png": encode(labels, "PNG")})
    files = fio.Files({"image": tmp_path / "i", "mask": tmp_path / "m"})
    fio.pack(files, tmp_path / "a.fio")
    twice = fio.Loader(files, 8, indices=[0, 1, 2, 3] * 2, pipeline=CROP, shuffle=True, threads=0)
    both = fio.Loader(fio.Concat([files, tmp_path / "a.fio"]), 8, pipeline=CROP, shuffle=True)
    assert snapshot(both) == snapshot(twice)


@pytest.fixture
def sounds(tmp_path):
    """A folder, a pack that may resample, stretches of a recording, and arrays."""
    put(tmp_path / "clips", {f"{n}.wav": encoded(voice(900 + 100 * n, n)) for n in range(4)})
    folder = fio.Files({"audio": tmp_path / "clips/*.wav"})
    kind = {"audio": F.Audio(sample_rate=folder.fields["audio"].sample_rate, resample=True)}
    fio.pack(fio.Files({"audio": tmp_path / "clips/*.wav"}, fields=kind), tmp_path / "a.fio")
    rows = "".join(f"clips/3.wav,{0.01 * n},{0.01 + 0.005 * n}\n" for n in range(3))
    (tmp_path / "cuts.csv").write_bytes(f"audio,offset,duration\n{rows}".encode())
    cuts = fio.Manifest(tmp_path / "cuts.csv", fields={"audio": F.Audio})
    arrays = fio.open([{"audio": np.full(50 + n, 0.5, np.float32)} for n in range(3)], fields=kind)
    return [folder, tmp_path / "a.fio", cuts, arrays]


def test_sounds_of_any_sort_are_bucketed_by_their_lengths(sounds, tmp_path):
    both = fio.Concat(sounds)
    listed = fio.open(samples_of(*sounds), fields=both.fields)
    options = {"shuffle": True, "bucket_by": "audio", "pipeline": [T.Preemphasis()]}
    expected = snapshot(fio.Loader(listed, 3, threads=0, **options))
    assert snapshot(fio.Loader(both, 3, **options)) == expected
    fio.pack(both, tmp_path / "all.fio")
    assert snapshot(fio.Loader(tmp_path / "all.fio", 3, **options)) == expected


@pytest.fixture
def volumes(tmp_path):
    arrays = np.random.default_rng(0).integers(0, 30_000, (9, 12, 128, 128), np.int16)
    np.save(tmp_path / "swapped.npy", arrays[:3].astype(">i2"))
    fio.pack([{"data": each} for each in arrays[3:6]], tmp_path / "a.fio")
    return arrays, [tmp_path / "swapped.npy", tmp_path / "a.fio", [{"data": a} for a in arrays[6:]]]


@pytest.mark.parametrize(
    "pipeline", [[], [T.Slice(start=[2, 3], shape=[5, 200], axes=[0, 2], out_of_bounds="pad")]]
)
def test_arrays_are_whole_or_sliced_as_each_member_has_them(volumes, pipeline):
    arrays, members = volumes
    loader = fio.Loader(
        fio.Concat(members), 9, shuffle=True, pipeline=pipeline, fields=["data", "__index__"]
    )
    batch = loader.peek()
    padded = np.pad(arrays, [(0, 0)] * 3 + [(0, 75)])
    expected = padded[:, 2:7, :, 3:203] if pipeline else arrays
    np.testing.assert_array_equal(batch["data"], expected[batch["__index__"]])


def test_only_the_region_of_an_array_is_read(volumes, tmp_path):
    arrays, members = volumes
    data = bytearray((tmp_path / "a.fio").read_bytes())
    data[data.index(arrays[4, -1].tobytes())] ^= 1
    (tmp_path / "a.fio").write_bytes(data)
    both = fio.Concat(members)
    batch = fio.Loader(both, 9, pipeline=[T.Slice(shape=2, axes=0)], threads=1).peek()
    np.testing.assert_array_equal(batch["data"], arrays[:, :2])
    with pytest.raises(fio.DataError, match=r"sample 1 of .*a\.fio, which is sample 4 .*'data'"):
        fio.Loader(both, 9).peek()


def test_tars_and_parquet_join_once_their_fields_are_chosen(tmp_path):
    table = class_source("parquet", tmp_path, ["a", "b"])
    shards = write_shards(tmp_path, 1, 3)
    with pytest.raises(fio.UsageError) as refusal:
        fio.Concat([shards, table])
    for part in ("train-000.tar", "'json' (Json)", "0.parquet", "'label' (Int)", "`rename`"):
        assert part in str(refusal.value)
    kinds = {"picture": F.Image}
    tars = fio.TarShards(shards, fields=kinds, rename={"picture": "jpg"})
    rows = fio.Parquet(table, fields=kinds, rename={"picture": "image"})
    both = fio.Concat([tars, rows])
    batch = fio.Loader(both, 9, ragged="picture").peek()
    assert snapshot(batch["picture"]) == snapshot([s["picture"] for s in samples_of(tars, rows)])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (F.Int(), F.Float()),
        (F.Array("int64", (2,)), F.Array("int32", (2,))),
        (F.Array("int64", (2,)), F.Array("int64", (1, 2))),
        (F.Audio(sample_rate=8000), F.Audio(sample_rate=16000)),
    ],
)
def test_kinds_that_disagree_are_both_shown(one, other):
    def member(kind):
        shape = (2,) if isinstance(kind, F.Audio) else getattr(kind, "shape", ())
        value = np.ones(shape, getattr(kind, "dtype", "int64"))
        return fio.open([{"x": value}], fields={"x": kind})

    with pytest.raises(fio.UsageError) as refusal:
        fio.Concat([member(one), member(other)])
    assert f"'x' is {one} in the list dataset and {other} in" in str(refusal.value)


def test_fields_may_come_in_any_order():
    both = fio.Concat([[{"a": 1, "b": "x"}], [{"b": "y", "a": 2}]])
    assert snapshot(fio.Loader(both, 2).peek()) == snapshot(
        {"a": np.array([1, 2]), "b": ["x", "y"]}
    )


@pytest.mark.parametrize("sources", ["a.fio", [], {"a": "a.fio"}, {"a.fio"}, 3, None])
def test_it_takes_a_list(sources):
    with pytest.raises(fio.UsageError, match="fio.Concat (takes a list|needs at least one)"):
        fio.Concat(sources)


@pytest.mark.parametrize("options", [{}, {"processes": 1}, {"read_ahead": 1 << 20}], ids=str)
def test_a_bad_sample_is_named_in_its_own_file_and_can_be_replaced(options, tmp_path):
    packs = row_packs(tmp_path, [5, 6, 7])
    flip_sample(packs[1], Rows(18), 8)
    both = fio.Concat([packs[0], fio.Concat(packs[1:])])
    named = r"sample 3 of \S*rows-1\.fio, which is sample 8 of the Concat .*field 'x'.*checksum"
    with pytest.raises(fio.DataError, match=named):
        list(fio.Loader(both, 18, shuffle=True, **options))
    with pytest.raises(fio.DataError, match=named):
        both[8]
    with fio.Loader(both, 18, on_error="replace", **options) as loader:
        (batch,) = loader
    assert np.flatnonzero(~batch["__valid__"]).tolist() == [8]
    assert 8 not in check_epoch([batch], Rows(18))
    assert [error.index for error in loader.errors] == [8]


def test_an_image_that_fails_in_the_decoder_is_blamed_on_its_own_member(tmp_path):
    members = [
        class_source(sort, tmp_path, ["a"], seed=n) for n, sort in enumerate(["pack", "folder"])
    ]
    victim = members[1] / "a" / "1-2.jpg"
    victim.write_bytes(spoiled_jpeg(victim.read_bytes()))
    with pytest.raises(
        fio.DataError, match=r"sample 2 \(a/1-2\.jpg\) of \S*photos-1, which is sample 5"
    ):
        list(fio.Loader(fio.Concat(members), 6, shuffle=True, ragged="image"))


def test_it_closes_what_it_opened_and_nothing_else(tmp_path):
    packs = row_packs(tmp_path, [3, 3, 3])
    mine = fio.open(packs[0])
    with fio.Concat([mine, *packs[1:]]) as both:
        assert both[8]["id"] == 8
    assert mine[2]["id"] == 2
    with pytest.raises(fio.UsageError, match=r"rows-1\.fio is closed"):
        both[4]


@pytest.mark.skipif(sys.platform != "linux", reason="counts Linux's descriptors")
def test_each_file_is_open_once_and_not_after_a_failure(tmp_path):
    def held():
        links = map(os.path.realpath, Path("/proc/self/fd").iterdir())
        return sum(link.startswith(os.path.realpath(tmp_path)) for link in links)

    packs = row_packs(tmp_path, [2] * 5)
    with fio.Concat([*packs, *map(str, packs)]) as both:
        assert check_epoch(fio.Loader(both, 4), Rows(10)) == [*range(10)] * 2
        assert held() == 5
    assert held() == 0
    for last in (tmp_path / "missing.fio", [{"other": 1}]):
        with pytest.raises(fio.FastioError) as _failure:
            fio.Concat([*packs, last])
        assert held() == 0


def test_more_packs_than_may_stay_open_are_read(tmp_path, monkeypatch):
    packs = row_packs(tmp_path, [2] * 12)
    monkeypatch.setattr("pyfastio._storage.open_files.open_file_limit", lambda: 8)
    loader = fio.Loader(fio.Concat(packs), 24, shuffle=True)
    assert sorted(check_epoch(loader, Rows(24))) == list(range(24))


def test_it_pickles(every_sort):
    both = fio.Concat(every_sort[0])
    copy = pickle.loads(pickle.dumps(both))
    assert snapshot(samples_of(copy)) == snapshot(samples_of(both))
    assert copy.classes == both.classes


def test_a_billion_samples_take_no_memory(tmp_path):
    np.save(path := tmp_path / "a.npy", np.arange(10**6, dtype=np.int32)[:, None])
    fio.Loader(fio.Subset(fio.Concat([path]), [0]), 1).peek()  # This does the imports.
    tracemalloc.start()
    try:
        billion = fio.Concat([fio.Concat([path] * 10)] * 100)
        some = fio.Subset(billion, range(len(billion) - 1, 0, -7))
        with fio.Loader(some, 64, shuffle=True, fields=["data", "__index__"], threads=1) as loader:
            batch, _ = loader.peek(), loader.state_dict()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(billion) == 10**9
    np.testing.assert_array_equal(batch["data"][:, 0], (10**9 - 1 - 7 * batch["__index__"]) % 10**6)
    assert peak < 10 << 20


def test_index_builds_each_members_sidecars_once(tmp_path):
    tars = [write_tar(tmp_path / f"{n}.tar", class_files(["a"], seed=n)) for n in range(2)]
    members = [fio.TarShards(tar, layout="folders") for tar in (*tars, tars[0])]
    alone = [path for member in members[:2] for path in fio.index(member)]
    assert alone
    whole = fio.Concat(members)
    assert sorted(fio.index(fio.Subset(whole, range(len(whole))[::-1]))) == sorted(alone)


def test_a_mix_is_only_for_a_loader(tmp_path):
    mix = fio.Mix(row_packs(tmp_path, [2, 2]), [1, 1])
    uses = [lambda: fio.Concat([mix]), lambda: fio.Subset(mix, [0])]
    for use in [*uses, lambda: fio.pack(mix, tmp_path / "a.fio")]:
        with pytest.raises(fio.UsageError, match="only a Loader"):
            use()
    assert not (tmp_path / "a.fio").exists()


def test_fields_on_request_stay_so(tmp_path):
    np.arange(20, dtype=np.uint16).tofile(tmp_path / "a.bin")
    both = fio.Concat([fio.Tokens(tmp_path / "a.bin", 4, dtype="uint16", eos=n) for n in (1, 2)])
    assert list(fio.Loader(both, 2).peek()) == ["tokens"]
    batch = fio.Loader(both, 2, indices=[0, 5], fields="positions").peek()
    assert batch["positions"].tolist() == [[0, 1, 0, 1], [0, 1, 2, 0]]
