"""Packing samples that can be read only once: generators, and other libraries' streams."""

import json
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyfastio as fio
from hugging import offline
from packs import put, read_all, tree
from pyfastio import fields as F
from stored import Rows
from tars import jpeg, web_members, write_shards, write_tar

LAYOUTS = pytest.mark.parametrize("layout", [{}, {"shard_size": 5}], ids=["file", "set"])


def samples(numbers):
    return ({"x": np.arange(n + 1), "label": n, "text": f"é{n}"} for n in numbers)


def column(path, name):
    with fio.open(path) as source:
        return source.column(name).tolist()


def stored_bytes(path):
    return b"".join(file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file())


@LAYOUTS
@pytest.mark.parametrize("count", [1, 10, 23])
def test_a_generator_packs_as_its_list_does(layout, count, tmp_path):
    report = fio.pack(samples(range(count)), tmp_path / "stream", **layout)
    fio.pack(list(samples(range(count))), tmp_path / "list", **layout)
    assert (report.samples, report.skipped) == (count, {})
    assert read_all(tmp_path / "stream") == read_all(tmp_path / "list")
    shards = [
        [shard.read_bytes() for shard in sorted((tmp_path / name).glob("*.fio"))]
        for name in ("stream", "list")
    ]
    assert shards[0] == shards[1] and len(shards[0]) == (-(-count // 5) if layout else 0)


def test_an_array_that_is_filled_again(tmp_path):
    def refilled(buffer):
        for n in range(40):
            buffer[:] = n
            yield buffer

    fio.pack(refilled(np.zeros(2, np.int64)), tmp_path / "a.fio")
    assert column(tmp_path / "a.fio", "data") == [[n, n] for n in range(40)]


def test_declared_fields_names_and_progress(tmp_path, capsys):
    stream = iter([{"image": jpeg(n), "__name__": f"a/{n}.jpg"} for n in range(12)])
    fio.pack(stream, path := tmp_path / "a.fio", fields={"image": F.Image}, progress=True)
    assert "12/12" in capsys.readouterr().err
    assert column(path, "__name__") == [f"a/{n}.jpg" for n in range(12)]
    assert jpeg(11) in path.read_bytes()
    fio.pack([(jpeg(0), 1)], tmp_path / "b.fio", fields={"image": F.Image, "label": F.Int})
    with fio.open(tmp_path / "b.fio") as source:
        assert source[0]["image"].shape == (16, 24, 3)


def test_names_that_begin_late_are_not_lost_in_silence(tmp_path):
    def stream(first):
        return iter([first, *[{"x": 1}] * 9, {"x": 2, "__name__": "late"}])

    with pytest.warns(UserWarning, match="sample 10 of .* has a name, but"):
        fio.pack(stream({"x": 0}), tmp_path / "a.fio")
    fio.pack(stream({"x": 0, "__name__": None}), tmp_path / "b.fio")
    assert column(tmp_path / "b.fio", "__name__")[-2:] == ["9", "late"]


def test_shards_that_an_earlier_release_left_unfinished_are_kept(tmp_path):
    with pytest.raises(fio.DataError, match="sample 7"):
        fio.pack(Rows(10, bad={7}), tmp_path, shard_size=5)
    (note,) = tmp_path.glob("*/shard-*.json")
    assert json.loads(note.read_bytes()).keys() == {"witness", "digest", "skipped"}  # As it wrote.
    assert fio.pack(Rows(10, bad={2}), tmp_path, shard_size=5).samples == 10


def test_few_samples_are_held_at_a_time(tmp_path):
    alive = []

    def large():
        for _ in range(60):
            sample = np.zeros(1 << 14)
            alive.append(weakref.ref(sample))
            assert sum(each() is not None for each in alive) < 12
            yield sample

    assert fio.pack(large(), tmp_path / "set", shard_size=25).samples == 60


@LAYOUTS
def test_bad_samples(layout, tmp_path):
    def dirty():
        for n in range(30):
            yield {"image": b"junk" if n in (0, 17) else jpeg(n), "label": n, "__name__": f"{n}!"}

    options = {"fields": {"image": F.Image, "label": F.Int}, **layout}
    with pytest.raises(fio.DataError, match=r"sample 0 \(0!\) of the generator, field 'image'"):
        fio.pack(dirty(), tmp_path / "out", **options)
    assert not tree(tmp_path)
    with pytest.warns(UserWarning, match="leaves out 2 bad"):
        report = fio.pack(dirty(), tmp_path / "out", on_error="skip", **options)
    assert list(report.skipped) == [0, 17] and "(17!)" in report.skipped[17]
    assert column(tmp_path / "out", "label") == [n for n in range(30) if n not in (0, 17)]


@pytest.mark.parametrize(
    "options",
    [{"overwrite": True}, {"shard_size": 2, "overwrite": True}, {"shard_size": 2, "append": True}],
    ids=str,
)
@pytest.mark.parametrize("error", [OSError("the line dropped"), KeyboardInterrupt()], ids=repr)
def test_an_iterator_that_fails_leaves_all_as_it_was(options, error, tmp_path):
    def failing():
        yield from samples(range(20))
        raise error

    fio.pack(samples(range(3)), tmp_path / "out", **options)
    before = tree(tmp_path)
    expected = pytest.raises(fio.DataError, match="failed after 20 samples.*the line dropped")
    with expected if isinstance(error, OSError) else pytest.raises(KeyboardInterrupt):
        fio.pack(failing(), tmp_path / "out", on_error="skip", **options)
    assert tree(tmp_path) == before


def test_appending_and_overwriting(tmp_path):
    for numbers in (range(7), range(7, 9), range(7, 9)):
        fio.pack(samples(numbers), tmp_path / "set", shard_size=3, append=True)
    assert column(tmp_path / "set", "label") == [*range(9), 7, 8]
    with pytest.raises(fio.UsageError, match="cannot append"):
        fio.pack(iter([1.5]), tmp_path / "set", shard_size=3, append=True)
    fio.pack(samples([4]), tmp_path / "set", shard_size=3, overwrite=True)
    assert column(tmp_path / "set", "label") == [4] and len(tree(tmp_path / "set")) == 2


@pytest.mark.parametrize(("again", "expected"), [([1, 2], [0, 1, 2]), ([1, 3], [0, 1, 2, 1, 3])])
def test_an_append_that_was_stopped_after_it_published(again, expected, tmp_path, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    fio.pack(samples([0]), tmp_path / "set", shard_size=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.rmtree", interrupt)
        fio.pack(samples([1, 2]), tmp_path / "set", shard_size=1, append=True)
    assert fio.pack(samples(again), tmp_path / "set", shard_size=1, append=True).samples == 2
    assert column(tmp_path / "set", "label") == expected
    assert len(tree(tmp_path / "set")) == len(expected) + 1


def test_refusals_come_before_a_sample_is_taken(tmp_path):
    stream, taken = samples(range(3)), put(tmp_path / "taken", {"file": b""})
    with (
        ThreadPoolExecutor(1) as pool,
        pytest.raises(fio.UsageError, match="only be read in order"),
    ):
        fio.pack(stream, tmp_path / "set", shard_size=2, executor=pool)
    with pytest.raises(FileExistsError):
        fio.pack(stream, taken, shard_size=2)
    assert fio.pack(stream, tmp_path / "set", shard_size=2).samples == 3


def test_a_loader_says_that_an_iterable_can_be_packed():
    with pytest.raises(fio.UsageError, match=r"from a generator.*fio\.pack"):
        fio.Loader(samples(range(3)), 2)


def test_iterables_of_no_samples_are_refused(tmp_path):
    (tar, *_), dest = write_shards(tmp_path), tmp_path / "out.fio"
    with pytest.raises(fio.DataError, match="the generator has no samples"):
        fio.pack(samples([]), dest)
    for paths in (tmp_path.glob("*.tar"), {str(tar)}):
        with pytest.raises(fio.UsageError, match="gives paths"):
            fio.pack(paths, dest)
    with open(tar, "rb") as file, pytest.raises(fio.UsageError, match="give its path"):
        fio.pack(file, dest)
    with pytest.raises(fio.UsageError, match="gives batches"):
        fio.pack(fio.Loader([1, 2], 2), dest)
    assert not dest.exists()


def test_torchs_iterable_dataset_with_a_length(tmp_path):
    torch = pytest.importorskip("torch")

    class Counting(torch.utils.data.IterableDataset):
        classes = ("even", "odd")

        def __len__(self):
            return 5  # An estimate, as they often are.

        def __iter__(self):
            return ((torch.full((2,), n), n % 2) for n in range(11))

    fio.pack(Counting(), tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as source:
        assert source.classes == ["even", "odd"]
        assert source.column("data").tolist() == [[n, n] for n in range(11)]


@pytest.fixture
def pipeline(tmp_path):
    webdataset = pytest.importorskip("webdataset")

    def read(path):
        with open(path, "rb") as stream:
            files = webdataset.tariterators.tar_file_expander([{"url": "a", "stream": stream}])
            yield from webdataset.tariterators.group_by_keys(files)

    # Its own reader of paths leaves their files open.
    return lambda *paths: webdataset.DataPipeline(lambda: (s for p in paths for s in read(p)))


@LAYOUTS
@pytest.mark.filterwarnings("ignore:.with_length")
def test_a_webdataset_pipeline_packs_as_its_tars_do(pipeline, layout, tmp_path):
    tars = write_shards(tmp_path)
    fio.pack(pipeline(*tars).with_length(12), tmp_path / "stream", **layout)
    fio.pack(tars, tmp_path / "tars", **layout)
    assert read_all(tmp_path / "stream") == read_all(tmp_path / "tars")
    assert column(tmp_path / "stream", "__name__") == [f"{n:04}" for n in range(12)]
    stored = stored_bytes(tmp_path / "stream")
    assert all(
        data in stored for name, data in web_members(range(12)).items() if ".cls" not in name
    )


def test_a_webdataset_pipeline_that_renames_or_decodes(pipeline, tmp_path):
    import webdataset

    tars = write_shards(tmp_path)
    steps = webdataset.decode(only=["cls"]), webdataset.rename(image="jpg", label="cls", keep=False)
    fio.pack(pipeline(*tars).compose(*steps), path := tmp_path / "a.fio")
    with fio.open(path) as source:
        assert source.fields == {"image": F.Image(), "label": F.Int()}
        assert source.column("label").tolist() == list(range(0, 84, 7))
    assert jpeg(11) in path.read_bytes()
    pairs = pipeline(*tars).compose(webdataset.to_tuple("jpg", "cls"))
    fio.pack(pairs, tmp_path / "b.fio", fields={"image": F.Image, "label": F.Int})
    assert read_all(tmp_path / "b.fio") == read_all(path)


def test_a_first_sample_that_is_damaged_or_short_settles_nothing(pipeline, tmp_path):
    members = {"a.jpg": b"junk", **web_members(range(3))}
    with pytest.warns(UserWarning, match=r"sample 0 \(a\).*'cls' is missing"):
        tar = write_tar(tmp_path / "a.tar", members)
        fio.pack(pipeline(tar), tmp_path / "a.fio", on_error="skip")
    with fio.open(tmp_path / "a.fio") as source:
        assert source.fields == {"jpg": F.Image(), "cls": F.Int(), "json": F.Json()}


@pytest.fixture
def datasets():
    return offline("datasets")


def streamed(datasets, cells):
    label = datasets.ClassLabel(names=["cat", "dog"])
    features = {"image": datasets.Image(), "label": label, "score": datasets.Value("float32")}
    numbers = range(len(cells))
    columns = {"image": cells, "label": [n % 2 for n in numbers], "score": list(numbers)}
    return datasets.Dataset.from_dict(columns, datasets.Features(features)).to_iterable_dataset()


@pytest.mark.parametrize(
    ("step", "kept"),
    [
        (lambda stream: stream, range(10)),
        (lambda stream: stream.with_format("numpy").skip(1).take(4), range(1, 5)),
        (
            lambda stream: stream.decode(False).filter(lambda sample: sample["label"]),
            range(1, 10, 2),
        ),
    ],
)
def test_a_streaming_dataset_keeps_its_files(datasets, step, kept, tmp_path):
    cells = [{"bytes": jpeg(n), "path": f"{n}.jpg"} for n in range(10)]
    fio.pack(step(streamed(datasets, cells)), path := tmp_path / "a.fio")
    with fio.open(path) as source:
        assert source.fields == {"image": F.Image(), "label": F.Int(), "score": F.Float()}
        assert source.classes == ["cat", "dog"]
        assert source.column("__name__").tolist() == [f"{n}.jpg" for n in kept]
        assert source.column("score").tolist() == list(kept)
    assert all(jpeg(n) in path.read_bytes() for n in kept)


@pytest.mark.parametrize(
    "step",
    [
        lambda stream: stream.filter(lambda sample: sample["image"].width),
        lambda stream: stream.remove_columns("score"),
        lambda stream: stream.map(lambda sample: {"more": 1}),
    ],
)
def test_images_that_a_step_has_decoded_are_not_compressed_again(datasets, step, tmp_path):
    stream = streamed(datasets, [{"bytes": jpeg(n), "path": None} for n in range(10)])
    with pytest.warns(UserWarning, match=r"has decoded 'image'.*decode\(False\)"):
        fio.pack(step(stream), tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as source:
        for n, sample in enumerate(stream):
            assert np.array_equal(source[n]["image"], sample["image"])


def test_a_streaming_dataset_whose_cells_name_their_files(datasets, web, tmp_path):
    folder = put(tmp_path / "photos", {f"{n}.jpg": jpeg(n) for n in range(3)})
    url = web.put(folder)
    paths = [f"{url}/0.jpg", f"{url}/absent.jpg", str(folder / "1.jpg"), f"{url}/2.jpg?secret=1"]
    stream = streamed(datasets, [{"bytes": None, "path": path} for path in paths])
    with pytest.warns(UserWarning, match="absent.jpg: there is no such object"):
        assert fio.pack(stream, tmp_path / "a.fio", on_error="skip").samples == 3
    stored = (tmp_path / "a.fio").read_bytes()
    assert all(jpeg(n) in stored for n in range(3)) and b"secret" not in stored


def test_a_stream_of_only_the_paths_of_photos_warns(tmp_path, class_folder):
    paths = sorted(class_folder.glob("*/*"))[:2]
    with pytest.warns(UserWarning, match="only their paths will be stored.*fields.Image"):
        fio.pack(({"image": path, "label": 1} for path in paths), tmp_path / "a.fio")
    with pytest.warns(UserWarning, match="'field0' names files"):
        fio.pack(((str(path), 1) for path in paths), tmp_path / "b.fio")
    with warnings.catch_warnings(action="error"):
        samples = [{"path": path, "image": np.zeros((8, 8, 3), np.uint8)} for path in paths]
        fio.pack(iter(samples), tmp_path / "c.fio")
        fio.pack(iter(samples), tmp_path / "d.fio", fields={"path": fio.fields.Text})
