"""`fio.Grouped(by=T.AspectBuckets(...))`: every source tells its images' sizes as they decode."""

import gc
import io
import weakref

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import fastio_transforms as T
import pyfastio as fio
from betons import golden_file
from hugging import offline
from image_files import AVIF, chunk
from labelled import write_voc, write_yolo
from loading import Computed
from packs import put
from photos import encode, photo
from scenes import save, write_scenes
from stored import web_server
from tars import write_tar

F = fio.fields
WIDE, TALL, SQUARE = (24, 40), (40, 24), (32, 32)


def turned(orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


def with_late_exif(png):
    return png[:-12] + chunk(b"eXIf", turned(6).removeprefix(b"Exif\0\0")) + png[-12:]


def with_comments(jpeg, count):
    return jpeg[:2] + (b"\xff\xfe\xea\x62" + bytes(60_000)) * count + jpeg[2:]


def every_format():
    """Each is stored with a size of its own, and many are turned."""
    pixels = (photo(20 + n, 61 + 2 * n, n) for n in range(99))
    files = [encode(next(pixels), exif=turned(way)) for way in range(1, 9)]
    files += [with_comments(encode(next(pixels), exif=turned(6)), count) for count in (1, 3)]
    files += [encode(next(pixels), progressive=True), encode(next(pixels)[:, :, :1])]
    named = {f"{n:02}.jpg": data for n, data in enumerate(files)}
    named["late.png"] = with_late_exif(encode(next(pixels), "PNG"))
    for format in ["png", "webp", "tiff", "bmp", "gif", "ppm", *["avif"] * AVIF]:
        named[f"plain-{format}.{format}"] = encode(next(pixels), format)
        if format in ("png", "webp", "tiff", "avif"):
            named[f"turned-{format}.{format}"] = encode(next(pixels), format, exif=turned(8))
    return dict(sorted(named.items()))


FILES = every_format()


def pillow_size(data):
    with PIL.Image.open(io.BytesIO(data)) as picture:
        return PIL.ImageOps.exif_transpose(picture).size[::-1]


SIZES = list(map(pillow_size, FILES.values()))


def groups(source, buckets, before=(), **options):
    """The ids of each bucket that has any, as one epoch of very large batches shows them."""
    options = {"fields": ["__index__", "image"], "threads": 1, **options}
    batching = fio.Grouped(1000, by=buckets)
    with fio.Loader(source, batching, pipeline=[*before, buckets], **options) as loader:
        return groups_in(loader, options["fields"][1])


def groups_in(loader, name="image"):
    found = [(batch[name].shape[1:3], sorted(batch["__index__"].tolist())) for batch in loader]
    assert len(dict(found)) == len(found)
    return dict(found)


def check(source, sizes, **options):
    """There is a bucket for each size and for its transpose."""
    sizes = [tuple(size) for size in sizes]
    buckets = T.AspectBuckets(sorted({*sizes, *(size[::-1] for size in sizes)}))
    expected = {size: [n for n, own in enumerate(sizes) if own == size] for size in sizes}
    assert groups(source, buckets, **options) == expected
    # A sample that is alone in the wrong bucket spoils no batch, so the numbers are checked too.
    assert [buckets.sizes[n] for n in buckets._groups_of(fio.open(source), [])] == sizes


def as_folder(root):
    put(root, {f"photos/all/{name}": data for name, data in FILES.items()})
    return fio.ImageFolder(root / "photos")


def as_manifest(root):
    as_folder(root)
    lines = ["image", *(f"photos/all/{name}" for name in FILES)]
    (root / "list.csv").write_text("\n".join(lines))
    return fio.open(root / "list.csv")


def as_tar(root):
    members = {f"{n:02}.jpg": data for n, data in enumerate(FILES.values())}
    return fio.TarShards(write_tar(root / "a.tar", members), rename={"image": "jpg"})


def as_pack(root, **options):
    fio.pack(as_folder(root), root / "a.fio", **options)
    return fio.open(root / "a.fio")


def as_parquet(root):
    import tables

    return fio.Parquet(
        tables.write(root / "a.parquet", tables.file_table([*FILES.values()], name="image")),
        fields={"image": F.Image},
    )


def as_hugging_face(root):
    datasets = offline("datasets")
    table = {"image": [{"bytes": data, "path": None} for data in FILES.values()]}
    features = datasets.Features(image=datasets.Image())
    return fio.open(datasets.Dataset.from_dict(table, features))


def as_list(root):
    return fio.open([{"image": data} for data in FILES.values()], fields={"image": F.Image})


LAYOUTS = {
    "folder": as_folder,
    "manifest": as_manifest,
    "tar": as_tar,
    "pack": as_pack,
    "recoded pack": lambda root: as_pack(root, recode=True),
    "parquet": as_parquet,
    "hugging face": as_hugging_face,
    "list": as_list,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_in_every_layout(layout, tmp_path):
    with LAYOUTS[layout](tmp_path) as source:
        check(source, SIZES)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "kind", [F.Image(exif=False), F.Image(channels=1), F.Image(dtype="uint16")], ids=repr
)
def test_declared_kinds(kind, packed, tmp_path):
    as_folder(tmp_path)
    source = fio.open(tmp_path / "photos", fields={"image": kind})
    if packed:
        fio.pack(source, tmp_path / "a.fio")
        source = fio.open(tmp_path / "a.fio")
    with source:
        sizes = SIZES if kind.exif else [sorted(size) for size in SIZES]  # All are stored wide.
        check(source, sizes)


@pytest.mark.parametrize("name", ["a.tar", "a.fio", "list.csv"])
def test_sources_at_urls(name, tmp_path):
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    for layout in (as_manifest, as_tar, as_pack):
        layout(tmp_path).close()
    options = {"rename": {"image": "jpg"}} if name == "a.tar" else {}
    with web_server(tmp_path) as server:
        host, port = server.server_address
        opener = fio.TarShards if options else fio.open
        with opener(f"http://{host}:{port}/{name}", **options) as source:
            check(source, SIZES)


def test_sources_made_of_sources(tmp_path):
    members = [as_pack(tmp_path), as_folder(tmp_path)]
    check(fio.Concat(members), SIZES * 2)
    chosen = [len(SIZES) + 5, 6, 0, 6, 2 * len(SIZES) - 1]
    check(fio.Subset(fio.Concat(members), chosen), [(SIZES * 2)[n] for n in chosen])
    check(fio.Concat([fio.Subset(members[0], [7]), members[1]]), [SIZES[7], *SIZES])
    check(fio.Mix(members, [1, 1]), SIZES * 2)
    fio.pack(fio.Subset(members[1], range(4, 9)), tmp_path / "b.fio")
    with fio.Concat([tmp_path / "b.fio", tmp_path / "a.fio"]) as packs:
        check(packs, SIZES[4:9] + SIZES)
    members[0].close()


def test_torchs_subset(tmp_path):
    data = pytest.importorskip("torch.utils.data")
    check(data.Subset(as_folder(tmp_path), [7, 2]), [SIZES[7], SIZES[2]])


def test_sources_with_boxes(tmp_path):
    pytest.importorskip("yaml")
    scenes = write_scenes(tmp_path / "coco")
    del scenes["images"][2]["height"], scenes["images"][2]["width"]
    write_yolo(tmp_path / "yolo")
    write_voc(tmp_path)
    for source in (
        fio.Coco(tmp_path / "coco" / "images", save(scenes, tmp_path / "scenes.json")),
        fio.Yolo(tmp_path / "yolo" / "data.yaml"),
        fio.Voc(tmp_path / "VOCdevkit" / "VOC2012"),
    ):
        buckets = T.AspectBuckets([WIDE, TALL, SQUARE, (30, 36), (36, 30)])
        found = groups(source, buckets)
        alone = fio.Loader(source, 1, pipeline=[buckets], fields="image", threads=0)
        shapes = [batch["image"].shape[1:3] for batch in alone]
        assert found == {s: [n for n, own in enumerate(shapes) if own == s] for s in shapes}


def test_a_beton_file(tmp_path):
    with fio.open(golden_file("photos", tmp_path)) as source:
        check(source, [source[n]["image"].shape[:2] for n in range(len(source))])


def test_masks_alone():
    samples = [{"mask": encode(photo(*size, channels=1), "PNG")} for size in (WIDE, TALL)]
    source = fio.open([*samples, {"mask": np.zeros(WIDE, "uint8")}], fields={"mask": F.Mask})
    found = groups(source, T.AspectBuckets([WIDE, TALL]), fields=["__index__", "mask"])
    assert found == {WIDE: [0, 2], TALL: [1]}


def test_a_table_or_a_start_is_all_that_is_read(tmp_path, monkeypatch):
    files = {f"{n}.jpg": encode(photo(*size), exif=turned(6)) for n, size in enumerate([WIDE] * 3)}
    put(tmp_path / "photos" / "all", files)
    fio.pack(tmp_path / "photos", tmp_path / "a.fio")
    sources = [fio.open(tmp_path / "photos"), fio.open(tmp_path / "a.fio")]
    sources.append(fio.TarShards(write_tar(tmp_path / "a.tar", files), rename={"image": "jpg"}))
    monkeypatch.setattr(
        "pyfastio._sources.image_sizes.sizes_of_values", lambda *_: pytest.fail("read whole")
    )
    for source in sources:
        with source:
            assert groups(source, T.AspectBuckets([WIDE, TALL])) == {TALL: [0, 1, 2]}


def wide_and_tall(count=12):
    return [{"image": photo(*(TALL if n % 3 == 0 else WIDE), n)} for n in range(count)]


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "junk": lambda path: path.write_bytes(b"<html>" * 9),
    "half a header": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "a cut TIFF": lambda path: path.write_bytes(encode(photo(9, 9), "TIFF")[:20]),
    "a cut GIF": lambda path: path.write_bytes(encode(photo(9, 9), "GIF")[:20]),
    "gone": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_image_is_reported_at_its_turn(damage, tmp_path):
    put(
        tmp_path / "all", {f"{n:02}.jpg": encode(s["image"]) for n, s in enumerate(wide_and_tall())}
    )
    source, buckets = fio.ImageFolder(tmp_path), T.AspectBuckets([TALL, WIDE])
    DAMAGE[damage](tmp_path / "all" / "09.jpg")
    options = {"pipeline": [buckets], "fields": ["image", "__index__"], "threads": 1}
    loader = fio.Loader(source, fio.Grouped(3, by=buckets), **options)
    with loader, pytest.raises(fio.DataError, match=r"09\.jpg"):
        list(loader)
    with fio.Loader(source, fio.Grouped(3, by=buckets), on_error="replace", **options) as loader:
        served = {index for batch in loader for index in batch["__index__"].tolist()}
        assert served == set(range(12)) - {9}
        assert [bad.index for bad in loader.errors] == [9]


def test_sizes_that_are_assigned_regroup_the_next_epoch_and_read_nothing():
    samples, asked = wide_and_tall(6), []
    source = fio.open(Computed(6, lambda n: asked.append(n) or samples[n]))
    buckets = T.AspectBuckets([WIDE, TALL])
    options = {"pipeline": [buckets], "fields": ["image", "__index__"], "threads": 0}
    with fio.Loader(source, fio.Grouped(9, by=buckets), **options) as loader:
        assert groups_in(loader) == {TALL: [0, 3], WIDE: [1, 2, 4, 5]}
        buckets.sizes = [SQUARE]
        asked.clear()
        assert groups_in(loader) == {SQUARE: list(range(6))}
        assert sorted(asked) == list(range(6))
        buckets.sizes = [(8, 4), (4, 8)]
        assert groups_in(loader) == {(8, 4): [0, 3], (4, 8): [1, 2, 4, 5]}


@pytest.mark.parametrize("workers", [{"threads": 2}, {"processes": 1}], ids=str)
def test_sizes_that_change_during_an_epoch_wait_for_the_next(workers, tmp_path):
    fio.pack(wide_and_tall(), tmp_path / "a.fio")
    buckets, shapes = T.AspectBuckets([SQUARE]), set()
    buckets.sizes = sizes = [WIDE, TALL]
    batching = fio.Grouped(2, by=buckets)
    with fio.Loader(tmp_path / "a.fio", batching, pipeline=[buckets], **workers) as loader:
        for batch in loader:
            shapes.add(batch["image"].shape[1:3])
            sizes[:] = [SQUARE]
            buckets.sizes = [(8, 8)]
        assert shapes == {WIDE, TALL}
        assert [batch["image"].shape for batch in loader] == [(2, 8, 8, 3)] * 6


def test_the_remembered_sizes_do_not_keep_their_source():
    source = fio.open(wide_and_tall(3))
    assert len(groups(source, T.AspectBuckets([WIDE, TALL]))) == 2
    watched = weakref.ref(source)
    del source
    gc.collect()
    assert watched() is None


def test_steps_that_keep_the_sizes_may_come_first():
    samples = [{**sample, "text": "a"} for sample in wide_and_tall(4)]
    before = [
        T.Map(lambda text, rng: text.upper(), on="text"),
        T.RandomApply([T.RandomHorizontalFlip(), T.RandomVerticalFlip()]),
        T.RandomGrayscale(),
        T.RandomTranslate(1),
        T.RandomRotation(5),
    ]
    assert groups(samples, T.AspectBuckets([WIDE, TALL]), before) == {TALL: [0, 3], WIDE: [1, 2]}


class Halve(fio.Op):
    def transform(self, sample, rng):
        return {"image": sample["image"][::2]}


@pytest.mark.parametrize(
    ("step", "title"),
    [
        (T.CenterCrop(16), "CenterCrop"),
        (T.RandomApply([T.Pad(3)]), "Pad"),
        (T.RandomRotation(9, expand=True), "RandomRotation"),
        (T.RandomSlice((8, 8), axes=(0, 1)), "RandomSlice"),
        (Halve(), "Halve"),
    ],
)
def test_a_step_that_may_change_the_sizes_cannot_come_first(step, title):
    with pytest.raises(fio.UsageError, match=f"{title} comes before it and may change them"):
        groups(wide_and_tall(3), T.AspectBuckets([WIDE, TALL]), [step])


def test_of_several_images_the_user_chooses_unless_they_agree():
    samples = [{"other": photo(*TALL), **sample} for sample in wide_and_tall(3)]
    with pytest.raises(fio.UsageError, match="different buckets in sample 1 .* on="):
        groups(samples, T.AspectBuckets([WIDE, TALL]))
    assert groups(samples, T.AspectBuckets([WIDE, TALL], on="image")) == {TALL: [0], WIDE: [1, 2]}
    twins = [{"other": sample["image"], **sample} for sample in wide_and_tall(3)]
    assert groups(twins, T.AspectBuckets([WIDE, TALL])) == {TALL: [0], WIDE: [1, 2]}


def test_a_picture_that_a_step_makes_cannot_be_grouped():
    with pytest.raises(fio.UsageError, match="an image or a mask of the source's own"):
        groups(wide_and_tall(3), T.AspectBuckets([WIDE], on="copy"), [T.Copy("copy")])


def test_a_dataset_whose_sizes_change_is_refused():
    heights = iter(range(8, 999))
    dataset = Computed(3, lambda n: {"image": photo(next(heights), 20)})
    with pytest.raises(fio.UsageError, match="sizes stay the same"):
        groups(dataset, T.AspectBuckets([WIDE, TALL]))
