"""fastio_ffcv where FFCV is no reference: its defects, what it cannot do, and bad input."""

import gc
import importlib
import os
import re
import threading
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fastio_ffcv
import pyfastio as fio
from betons import COUNT, golden_file, sample
from fastio_ffcv import Loader
from fastio_ffcv import fields as F
from fastio_ffcv import transforms as T
from fastio_ffcv.fields import decoders as D
from fastio_ffcv.libffcv import memcpy
from fastio_ffcv.loader import OrderOption
from fastio_ffcv.memory_managers import ProcessCacheManager
from fastio_ffcv.pipeline import Compiler, PipelineSpec
from fastio_ffcv.pipeline.operation import AllocationQuery, Operation
from fastio_ffcv.reader import Reader
from fastio_ffcv.traversal_order.base import TraversalOrder
from ffcv_loading import first, only, values, write
from places import ROOT
from pyfastio._media.image.column import Images

torch = pytest.importorskip("torch")

from on_devices import needs_cuda  # noqa: E402
from pretend_gpu import PretendGpu  # noqa: E402

MEAN, STD = np.array([120.0, 110, 100]), np.array([60.0, 50, 40])


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    path = tmp_path_factory.mktemp("ffcv") / "numbers.beton"
    return write(path, {"x": F.IntField()}, [(i,) for i in range(40)])


@pytest.fixture
def mixed(tmp_path):
    return golden_file("fields", tmp_path)


def workers():
    return {thread for thread in threading.enumerate() if thread.name.startswith("fastio-")}


class Python(Operation):
    def __init__(self, function):
        self.function = function

    def declare_state_and_memory(self, previous_state):
        return replace(previous_state, jit_mode=False), None

    def generate_code(self):
        function = self.function
        return lambda batch, buffer: function(batch)


def test_every_name_imports_from_where_the_manual_says():
    page = (ROOT / "docs" / "from-ffcv.md").read_text(encoding="utf-8")
    listed = {}
    for modules, names in re.findall(r"(?m)^\| (`ffcv[^|]*)\|([^|]*)\|$", page):
        for module in re.findall(r"`(\S+)`", modules):
            listed[f"fastio_{module}"] = set(re.findall(r"`(\w+)`", names))
    root, exported = Path(fastio_ffcv.__file__).parent, set()
    for path in (path for path in root.rglob("*.py") if not re.match("_[a-z]", path.name)):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        module = importlib.import_module(name.removesuffix(".__init__"))
        exported.update(module.__all__)
        assert listed.pop(module.__name__, set()) <= set(module.__all__)
    assert not listed
    assert [name for name in exported if f"`{name}`" not in page] == []


def test_the_imagenet_pipeline_is_one_native_call(mixed, monkeypatch):
    calls, real = [], Images.write
    monkeypatch.setattr(Images, "write", lambda self, out: [calls.append(self), real(self, out)])
    steps = [D.RandomResizedCropRGBImageDecoder((8, 8)), T.RandomHorizontalFlip()]
    steps += [T.NormalizeImage(MEAN, STD, np.float16), T.ToTensor(), T.ToTorchImage()]
    ((images,),) = only(mixed, num_workers=1, jpg=steps)
    assert (images.dtype, images.shape) == (torch.float16, (COUNT, 3, 8, 8))
    assert sum(len(call.shapes) for call in calls) == COUNT


def test_a_list_of_operations_can_be_used_again(mixed):
    steps = [D.CenterCropRGBImageDecoder((2, 2), 1.0), T.ToTensor(), torch.nn.Identity()]
    given = list(steps)
    loader = only(mixed, raw=steps)
    kept = loader.filter("raw", lambda image: image.shape == (2, 2, 3))
    assert first(kept)[0].shape == (COUNT, 2, 2, 3) and steps == given
    loader.pipeline_specs["raw"].decoder.output_size = (3, 1)
    assert first(loader)[0].shape == (COUNT, 3, 1, 3)


class Strided(TraversalOrder):
    def __init__(self, loader, step):
        super().__init__(loader)
        self.step = step

    def sample_order(self, epoch):
        return self.indices[epoch :: self.step].tolist()


def test_filter_keeps_custom_fields_orders_and_ids(tmp_path):
    class Own(F.IntField):
        pass

    path = write(tmp_path / "own.beton", {"x": Own()}, [(i,) for i in range(40)])
    with pytest.raises(ValueError, match="custom field 'x'"):
        Loader(path, 2)
    options = {"order": Strided, "order_kwargs": {"step": 2}, "custom_fields": {"x": Own}}
    pipelines = {"x": [T.ToTensor(), T.Squeeze()]}
    loader = Loader(path, 2, indices=range(39, 20, -1), pipelines=pipelines, **options)
    thirds = loader.filter("x", lambda x: x % 3 == 0)
    assert thirds.indices.tolist() == [39, 36, 33, 30, 27, 24, 21]
    assert (values(thirds), values(thirds)) == ([39, 33, 27, 21], [36, 30, 24])
    assert list(loader.filter("x", lambda x: False)) == []


def test_quasi_random_keeps_to_a_window_of_pages(tmp_path):
    fields = {"id": F.IntField(), "blob": F.BytesField()}
    path = write(tmp_path / "pages.beton", fields, [(i, bytes(500_000)) for i in range(32)])
    loader = Loader(path, 1, 1, order=OrderOption.QUASI_RANDOM, pipelines={"blob": None}, seed=0)
    epochs = [values(loader) for _ in range(3)]
    assert len(set(map(tuple, epochs))) == 3
    for order in epochs:
        assert sorted(order) == list(range(32))
        pages = np.array(order) // 4
        assert max(len(set(pages[:i]) & set(pages[i:])) for i in range(32)) == 2
    with pytest.raises(NotImplementedError):
        Loader(path, 1, order=OrderOption.QUASI_RANDOM, distributed=True)


@pytest.mark.parametrize("order", [OrderOption.SEQUENTIAL, OrderOption.RANDOM])
def test_ranks_share_as_distributed_sampler_does(numbers, monkeypatch, order):
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda *group: 3)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda *group: 1)
    monkeypatch.setenv("WORLD_SIZE", "3")
    loader = Loader(numbers, 5, order=order, distributed=True, seed=4, drop_last=False)
    sampler = torch.utils.data.DistributedSampler(range(40), 3, 1, order is OrderOption.RANDOM, 4)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        assert (len(loader), values(loader)) == (3, list(sampler))


def test_one_seed_gives_one_order_and_separate_draws(mixed):
    pipelines = {"jpg": [D.RandomResizedCropRGBImageDecoder((8, 8))]}
    a, b = (
        first(Loader(mixed, COUNT, order=OrderOption.RANDOM, seed=1, pipelines=pipelines))
        for _ in range(2)
    )
    assert torch.equal(a[3], b[3]) and (a[0] != b[0]).any()


def test_python_operations_see_batches_in_order_and_may_keep_them(numbers):
    seen = []

    def note(batch):
        time.sleep(0.002 * (len(seen) % 2))
        seen.extend(batch[:, 0].tolist())
        return batch

    batches = list(only(numbers, 2, 4, x=[Python(note)]))
    assert seen == values(batches) == list(range(40))


def test_a_failing_operation_is_raised_and_no_thread_is_left(numbers):
    before = workers()
    loader = only(numbers, 2, x=[Python(lambda batch: batch + 1 // int(batch[0, 0] - 6))])
    with pytest.raises(fio.FastioError, match=r"Python in pipeline 'x' failed on samples \[6, 7"):
        list(loader)
    batches = iter(loader)
    next(batches)
    batches.close()
    assert next(batches, None) is None
    for _ in loader:
        break
    assert workers() <= before


def test_a_damaged_jpeg_is_raised(mixed):
    pointer = int(Reader(mixed).metadata["f0"]["data_ptr"][1])
    with open(mixed, "r+b") as file:
        file.seek(pointer + 30)
        file.write(bytes(700))
    before = workers()
    with pytest.raises(fio.DataError, match="sample 1 of .*fields.beton, field 'jpg'"):
        list(only(mixed, 1, jpg=[Python(lambda batch: batch)]))
    gc.collect()
    assert workers() <= before


def test_bytes_after_an_empty_value_and_their_tails(tmp_path):
    rows = [[], [1, 1, 1], [], [2, 2]]
    path = write(tmp_path / "b.beton", {"b": F.BytesField()}, [(bytes(row),) for row in rows])
    assert first(Loader(path, 4))[0].tolist() == [[0] * 3, [1] * 3, [0] * 3, [2, 2, 0]]
    assert len(set(Reader(path).alloc_table["ptr"])) == 4  # or FFCV would misread it


def test_the_payload_after_an_empty_one_in_ffcvs_own_file(real_data):
    (rows,) = first(Loader(real_data / "beton" / "empty_bytes.beton", 4))
    assert rows.tolist() == [[0] * 3, [1] * 3, [0] * 3, [2, 2, 0]]


def test_a_damaged_length_sizes_no_batch(mixed):
    reader = Reader(mixed)
    with open(mixed, "r+b") as file:
        file.seek(24 + 8 * 1041 + reader.metadata_type.fields["f2"][1] + 8)
        file.write((1 << 50).to_bytes(8, "little"))
    with pytest.raises(fio.DataError, match="a row gives a length of"):
        first(Loader(mixed, 2, indices=[4, 5]))


def test_soft_labels_sum_to_one_and_mixup_seeds_nothing(numbers):
    steps = [T.ReplaceLabel(range(40), 2), T.LabelMixup(1.0, False), T.ToTensor()]
    loader = only(numbers, 8, x=[*steps, T.MixupToOneHot(3)])
    np.random.seed(0)
    np.testing.assert_allclose(first(loader)[0], [[0, 0, 1]] * 8, atol=1e-6)
    assert np.random.random() == np.random.RandomState(0).random()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_mixup_after_to_tensor_keeps_images_and_labels_paired(mixed, numbers, dtype):
    steps = [T.ToTensor(), T.ToTorchImage(), T.Convert(dtype), T.ImageMixup(0.5, False)]
    (images,) = first(only(mixed, 4, raw=steps))
    (early,) = first(only(numbers, 4, x=[T.LabelMixup(0.5, False)]))
    (late,) = first(only(numbers, 4, x=[T.ToTensor(), T.LabelMixup(0.5, False)]))
    np.testing.assert_array_equal(late, early, strict=True)
    plain = np.array([sample(i)["raw"] for i in range(4)]).transpose(0, 3, 1, 2)
    share = early[:, 2].reshape(4, 1, 1, 1)
    expected = share * plain + (1 - share) * np.roll(plain, 1, axis=0)
    assert images.dtype == dtype and len(set(early[:, 2])) == 4
    np.testing.assert_allclose(images, expected, atol=1.001 if dtype == torch.uint8 else 1e-3)


def test_convert_and_flip_on_numpy_batches(mixed):
    steps = [T.Convert(np.float32), T.RandomHorizontalFlip(1.0)]
    wide = PipelineSpec("raw", None, [T.NormalizeImage(MEAN, STD, np.float64)])
    floats, doubles = first(only(mixed, raw=steps, wide=wide))
    images = np.array([sample(i)["raw"] for i in range(COUNT)])
    np.testing.assert_array_equal(floats, images[:, :, ::-1].astype(np.float32), strict=True)
    np.testing.assert_array_equal(doubles, (images - MEAN) / STD, strict=True)


def test_a_branch_is_safe_from_changes_in_place(numbers):
    stem = T.ReplaceLabel([0], 7)
    branch = PipelineSpec(stem, None, [Python(lambda batch: batch.__imul__(2))])
    loader = only(numbers, 3, x=[stem, T.ReplaceLabel([1], 8)], twice=branch)
    assert [batch[:, 0].tolist() for batch in first(loader)] == [[7, 8, 2], [14, 2, 4]]


@pytest.mark.parametrize("side", [20, 600])  # the buffers of the larger are pooled
@pytest.mark.parametrize("dtype", [np.uint8, torch.bfloat16])
def test_a_margin_that_an_operation_never_writes_stays_zero(numbers, side, dtype):
    class Fill(Python):
        def declare_state_and_memory(self, previous_state):
            return replace(previous_state, jit_mode=False), AllocationQuery((side, side), dtype)

        def generate_code(self):
            def fill(batch, buffer):
                buffer[:, self.function :] = 9
                return buffer

            return fill

    loader = only(numbers, 4, x=[Fill(0), Fill(0), Fill(1)])
    assert {(int(x[:, 0].max()), int(x[:, 1:].min())) for (x,) in loader} == {(0, 9)}


def test_built_in_operations_follow_a_change_of_the_batchs_length(mixed):
    grey = Python(lambda batch: np.full((20 * len(batch), 4, 6, 3), 100, np.uint8))
    steps = [grey, T.RandomBrightness(0.5, 1), T.ImageMixup(1.0, False), T.Cutout(2)]
    batches = [x for (x,) in only(mixed, 2, raw=[*steps, T.RandomHorizontalFlip()])]
    images = np.concatenate(batches).reshape(20 * COUNT, -1)
    assert ((images == 0).sum(axis=1) == 12).all() and (batches[0] != batches[1]).any()
    assert 49 <= images.max(axis=1).min() < 80 and 120 < images.max() < 150


@pytest.mark.parametrize(("shape", "fill"), [((5, 6, 2), (7, 9)), ((5, 6), 7)])
def test_cutout_and_translate_take_any_channels(tmp_path, shape, fill):
    fields = {"x": F.NDArrayField(np.dtype("f4"), shape)}
    path = write(tmp_path / "x.beton", fields, [(np.ones(shape, "f4"),)] * 30)
    moved = PipelineSpec("x", None, [T.RandomTranslate(1, fill)])
    batches = first(only(path, 30, x=[T.Cutout(2, fill)], moved=moved))
    for batch, areas in zip(batches, [{4}, {0, 5, 6, 10}], strict=True):
        assert batch.shape == (30, *shape)
        covered = (batch == fill).reshape(30, 30, -1).all(axis=2)
        assert (batch.reshape(30, 30, -1)[~covered] == 1).all()
        assert {max(areas)} <= set(covered.sum(axis=1).tolist()) <= areas


def test_convert_takes_a_tensor_type(numbers):
    (batch,) = first(only(numbers, x=[T.ToTensor(), T.Convert(torch.FloatTensor)]))
    assert batch.dtype == torch.float32


def test_a_name_that_only_fastio_reserves_is_kept(tmp_path):
    fields = {"__index__": F.IntField(), "x": F.IntField()}
    path = write(tmp_path / "x.beton", fields, [(1, 2)])
    assert values(Loader(path, 1, pipelines={"__index__": None})) == [2]
    with fio.open(path) as source:
        assert source[0] == {"__index___0": 1, "x": 2}


def gpu_recipe(path, device):
    steps = [T.ToTensor(), T.ToDevice(device), T.ToTorchImage()]
    (images,) = first(only(path, raw=[*steps, T.NormalizeImage(MEAN, STD, np.float16)]))
    assert (images.dtype, images.shape) == (torch.float16, (COUNT, 3, 4, 6))
    return images


def check_normalised(images):
    wanted = (np.array([sample(i)["raw"] for i in range(COUNT)]) - MEAN) / STD
    assert images.is_contiguous(memory_format=torch.channels_last)
    np.testing.assert_allclose(images.cpu().permute(0, 2, 3, 1), wanted, rtol=1e-3)


def test_the_gpu_recipe_on_other_devices(mixed, monkeypatch):
    check_normalised(gpu_recipe(mixed, "cpu"))
    steps = [T.ToTensor(), T.ToDevice("meta"), T.ToTorchImage(channels_last=False)]
    (planes,) = first(only(mixed, raw=steps))
    assert planes.is_meta and planes.is_contiguous()
    gpu = PretendGpu(monkeypatch)
    gpu.eager = True
    check_normalised(gpu_recipe(mixed, torch.device("cuda:0")))
    assert gpu.sent == [(torch.uint8, COUNT * 72)] and gpu.awaited is gpu.queue[0]


@pytest.mark.filterwarnings("error")
def test_operations_on_a_device_do_not_see_the_loops_autocast(numbers):
    layer = torch.nn.Linear(1, 1)
    loader = only(numbers, x=[T.ToDevice("meta"), Python(lambda batch: layer(torch.ones(1, 1)))])
    with torch.no_grad(), torch.autocast("cpu"):
        (batch,) = first(loader)
    assert batch.dtype == torch.float32 and batch.requires_grad


@needs_cuda
def test_the_gpu_recipe_on_a_gpu(mixed):
    check_normalised(images := gpu_recipe(mixed, torch.device("cuda:0")))
    assert images.is_cuda


class AddAmount(Operation):
    amount = 1

    def declare_state_and_memory(self, previous_state):
        return previous_state, [AllocationQuery((1,), np.int64), AllocationQuery(2, torch.int8)]

    def generate_code(self):
        return lambda batch, buffers: np.add(batch, self.amount, out=buffers[0])


class AddAmountToArrays(AddAmount):
    def declare_state_and_memory(self, previous_state):
        return previous_state, (AllocationQuery((1,), np.int64),)


def test_a_function_that_reads_self_runs_with_one_warning(numbers):
    loader = only(numbers, 4, x=[AddAmountToArrays()])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert values(loader) == values(loader) == list(range(1, 41))
    (warning,) = (str(w.message) for w in caught if "numba" in str(w.message))
    assert "AddAmountToArrays" in warning and "local variable" in warning and "'self'" in warning


@pytest.mark.filterwarnings("error")
def test_compiling_can_be_turned_off(numbers, monkeypatch):
    monkeypatch.setattr(Compiler, "is_enabled", True)  # to have it restored
    Compiler.set_enabled(False)
    assert values(only(numbers, x=[AddAmount()])) == list(range(1, 41))


@pytest.mark.parametrize("recompile", [False, True])
def test_only_recompile_asks_for_new_functions(numbers, recompile):
    op = Python(lambda batch: batch)
    loader = Loader(numbers, 40, pipelines={"x": [op]}, recompile=recompile)
    op.function = lambda batch: -batch
    assert values(loader)[1] == (-1 if recompile else 1)


@pytest.mark.filterwarnings("ignore:numba cannot compile")
def test_a_subclass_can_wrap_a_built_in_function(mixed):
    class Twice(D.RandomResizedCropRGBImageDecoder):
        def generate_code(self):
            crop = Compiler.compile(super().generate_code())
            return lambda *arguments: np.stack([crop(*arguments), crop(*arguments)], axis=1)

    (pairs,) = first(only(mixed, jpg=[Twice((4, 4))]))
    assert pairs.shape == (COUNT, 2, 4, 4, 3) and (pairs[:, 0] != pairs[:, 1]).any()


class FirstBytes(D.NDArrayDecoder):
    def declare_state_and_memory(self, previous_state):
        return replace(previous_state, shape=(1,)), AllocationQuery((1,), np.uint8)

    def generate_code(self):
        read, each = self.memory_read, Compiler.get_iterator()

        def decode(ids, out, cells, storage):
            for row in each(len(ids)):
                out[row, 0] = read(cells[ids[row]], storage)[2]
            return out

        decode.is_parallel = True
        return decode


@pytest.mark.filterwarnings("error:numba cannot compile")
def test_a_parallel_decoder_reads_and_survives_truncation(mixed):
    loader, built_in = only(mixed, 2, tensor=[FirstBytes()]), only(mixed, blob=[])
    assert values(loader) == [(1 - i) % 256 for i in range(COUNT)]
    manager, copy = ProcessCacheManager(loader.reader), np.zeros(4, np.int16)
    with manager.schedule_epoch([]) as context:
        memcpy(manager.compile_reader()(loader.reader.metadata["f7"][3], context.state), copy)
    assert copy.tolist() == [-3, -2, -1, 0]
    os.truncate(mixed, 1 << 21)
    with pytest.raises(fio.DataError, match=r"sample [01] of .*cut short"):
        list(loader)
    with pytest.raises(fio.DataError, match="field 'blob'.*cut short"):
        list(built_in)


def test_a_packed_copy_gives_the_same_batches(mixed, tmp_path):
    fio.pack(mixed, tmp_path / "one.fio")
    fio.pack(mixed, tmp_path / "set", shard_size=4)
    again = PipelineSpec("jpg", D.CenterCropRGBImageDecoder((5, 5), 0.5))
    options = {"order": OrderOption.RANDOM, "seed": 2, "pipelines": {"again": again}}
    wanted = first(Loader(mixed, 5, **options))
    for packed in ("one.fio", "set"):
        got = first(Loader(tmp_path / packed, 5, **options))
        assert [(type(x), x.dtype) for x in got] == [(type(x), x.dtype) for x in wanted]
        np.testing.assert_equal([*map(np.asarray, got)], [*map(np.asarray, wanted)])


def test_fields_that_only_packed_files_have(tmp_path, class_folder):
    samples = [{"text": "é" * i, "same": np.full(2, i), "varied": np.ones(i + 1)} for i in range(3)]
    fio.pack(samples, path := tmp_path / "x.fio")
    with pytest.raises(ValueError, match="pipelines={'varied': None}"):
        Loader(path, 3)
    text, same = first(Loader(path, 3, pipelines={"varied": None}))
    assert (bytes(text[1]), same[2].tolist()) == ("é\0\0".encode(), [2, 2])
    fio.pack(class_folder, tmp_path / "photos.fio")
    with pytest.raises(TypeError, match="images of one size"):
        Loader(tmp_path / "photos.fio", 3)


shared = T.ToTensor()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pipelines": {"y": []}}, "no field 'y'"),
        ({"pipelines": {"x": T.ToTensor()}}, "must be a list"),
        ({"pipelines": {"x": [abs]}}, "not an Operation"),
        ({"pipelines": {"x": [D.BytesDecoder()]}}, "cannot stand there"),
        ({"pipelines": {"x": [T.ToTensor(), T.Cutout(1)]}}, "before ToTensor"),
        ({"pipelines": {"x": [T.Cutout(1)]}}, "Cutout in pipeline 'x': it takes images"),
        ({"pipelines": {"y": PipelineSpec(T.ToTensor())}}, "in no other pipeline"),
        ({"pipelines": {"x": [shared, shared], "y": PipelineSpec(shared)}}, "more than one"),
        ({"indices": [40]}, "sample ids are 0 to 39"),
        ({"order": "random"}, "must be an OrderOption"),
        ({"order": OrderOption.QUASI_RANDOM}, "needs a file with pages"),
    ],
)
def test_mistakes_are_explained(numbers, options, message):
    with pytest.raises(ValueError, match=message):
        first(Loader(numbers, 2, **options))
