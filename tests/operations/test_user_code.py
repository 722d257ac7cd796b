"""T.Map, T.MapBatch and subclasses of fio.Op."""

import threading
import time

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot, transformed
from photos import photo
from pyfastio import fields

NUMBERS = [{"x": np.full(3, index, np.float32), "label": index} for index in range(10)]
PHOTOS = [{"image": photo(10, 12 + index, index), "label": index} for index in range(4)]
SCENES = [
    {"image": photo(9, 9), "boxes": np.float32([[1, 1, 5, 5]] * count), "labels": [*range(count)]}
    for count in (0, 3, 2)
]
SCENE = {"image": fields.Image(), "boxes": fields.Boxes(), "labels": fields.Int(per="boxes")}


def column(loader, name="x"):
    return np.concatenate([batch[name] for batch in loader])


def noise(value, rng):
    return rng.random(2)


class Noise(fio.Op):
    def transform(self, sample, rng):
        return {"noise": rng.random()}


def test_draws_differ_by_sample_epoch_seed_and_step_and_never_change():
    def drawn(*steps, **options):
        loader = fio.Loader(NUMBERS, 4, pipeline=steps, indices=[0] * 10, **options)
        return np.stack([column(loader), column(loader)])

    step = T.Map(noise, on="x")
    draws = drawn(step), drawn(step, seed=1), drawn(step, step), drawn(T.Map(noise, on="x"))
    assert len(np.unique(draws[:3])) == 3 * 2 * 10 * 2
    np.testing.assert_array_equal(draws[0], draws[3])
    assert draws[0][1, 9].tolist() == [0.838441907616167, 0.8775402934433322]
    batch_step = T.MapBatch(lambda batch, rng: rng.random((len(batch), 2)), on="x")
    assert drawn(batch_step)[1, 9].tolist() == [0.45979478190954504, 0.4361091669081639]
    assert transformed(NUMBERS, [Noise()])["noise"][9] == 0.5137084711448723


def test_the_bytes_do_not_depend_on_the_workers(class_folder):
    def cut(image, rng):
        return image[rng.integers(9) :, rng.spawn(1)[0].integers(9) :] // 2

    def batches(**options):
        shuffled = T.MapBatch(lambda batch, rng: rng.permutation(batch))
        steps = [T.Map(cut), T.RandomResizedCrop(8), Noise(), shuffled, T.Normalize(MEAN, STD)]
        with fio.Loader(class_folder, 20, pipeline=steps, shuffle=True, **options) as loader:
            return snapshot([loader, loader])

    assert batches(threads=0) == batches(threads=3) == batches(processes=2)


def test_each_field_gets_the_same_draws():
    batch = transformed(NUMBERS, [T.Map(noise, on=["x", "label"])])
    np.testing.assert_array_equal(batch["x"], batch["label"])


@pytest.mark.parametrize(
    ("fn", "shape", "dtype"),
    [
        (lambda x, rng: x[:4, :5] / 255, (4, 5, 3), "float64"),
        (lambda x, rng: x[:6, :5].transpose(2, 0, 1), (3, 6, 5), "uint8"),
        (lambda x, rng: x[:4, :5, 0], (4, 5), "uint8"),
        (lambda x, rng: np.bincount(x.ravel(), minlength=256).astype("i2"), (256,), "int16"),
        (lambda x, rng: float(x.mean()), (), "float64"),
    ],
)
def test_shape_and_dtype_may_change(fn, shape, dtype):
    result = transformed(PHOTOS, [T.Map(fn)], ragged=())["image"]
    assert (result.shape, result.dtype) == ((4, *shape), dtype)
    np.testing.assert_array_equal(result, [fn(each["image"], None) for each in PHOTOS])


def test_later_steps_know_the_result():
    def result(*steps):
        return transformed(PHOTOS, [T.Resize((8, 6)), *steps], ragged=())["image"]

    flip, normalize = T.RandomHorizontalFlip(1), T.Normalize(MEAN, STD, max_value=255)
    expected = result(flip, normalize)
    for fn in (
        lambda x, rng: x.transpose(2, 0, 1),
        lambda x, rng: x.astype(np.float32),
        lambda x, rng: Image.fromarray(x),
    ):
        np.testing.assert_array_equal(result(T.Map(fn), flip, normalize), expected)
    last = T.Normalize(MEAN, STD, layout="channels_last")
    np.testing.assert_array_equal(result(last, T.Map(lambda x, rng: x[:, :, ::-1])), expected)
    np.testing.assert_array_equal(result(last, T.MapBatch(lambda x, rng: x[..., ::-1])), expected)
    for fn, message in [
        (lambda x, rng: x / 255, "Normalize .step 2.*float64, whose range is unknown"),
        (lambda x, rng: x[:, :, :1], "Normalize .step 2.*need 1 or 1 values"),
        (lambda x, rng: x.ravel(), "Normalize .step 2.*found nothing to act on"),
    ]:
        with pytest.raises(fio.FastioError, match=message):
            fio.Loader(PHOTOS, 1, pipeline=[T.Map(fn), T.Normalize(MEAN, STD)])


def test_inside_operations_that_hold_others():
    halve, invert = T.Map(lambda x, rng: x / 2), T.Map(lambda x, rng: 255 - x)
    views = T.Views({"a": [T.Crop(0, 0, 2, 2), halve, T.Normalize(0, 1, 1, layout="HWC")], "b": []})
    batch = transformed(PHOTOS, [T.Resize((4, 4)), views], ragged=())
    np.testing.assert_array_equal(batch["a"], batch["b"][:, :2, :2] / 2)
    same = [PHOTOS[0]] * 20
    images = transformed(same, [T.RandomApply([invert])], ragged=())["image"]
    inverted = (images == 255 - same[0]["image"]).all(axis=(1, 2, 3))
    assert 0 < inverted.sum() < 20 and (images[~inverted] == same[0]["image"]).all()
    assert transformed(same, [T.RandomChoice([Noise(), Noise()])])["noise"].shape == (20,)


def test_text_and_a_declared_result(class_folder):
    samples = [{"path": str(path), "tags": {"a": [1]}} for path in class_folder.glob("ant/*")]
    calls = []
    read = T.Map(lambda path, rng: calls.append(path) or path, on="path", returns=fields.Image)
    count = T.Map(lambda tags, rng: {"n": len(tags)}, on="tags")
    with fio.Loader(samples, 8, pipeline=[read, T.CenterCrop(5), count]) as loader:
        assert len(calls) == 1  # for the trial of the later Map, not its own
        batch = loader.peek()
    assert (batch["path"].shape, batch["tags"]) == ((8, 5, 5, 3), [{"n": 1}] * 8)
    fio.Loader(samples, 8, pipeline=[read]).close()
    assert len(calls) == 9


class Adder:
    amount = 1

    def __call__(self, value, rng):
        return value + self.amount

    def twice(self, value, rng):
        return value + 2 * self.amount


class AddingOp(fio.Op):
    def __init__(self, adder):  # without calling the base's, and with names that steps use inside
        self.plan, self.apply = adder, "label"

    def transform(self, sample, rng):
        return {self.apply: sample[self.apply] + self.plan.amount}


@pytest.mark.parametrize("workers", [{"threads": 2}, {"processes": 1}])
def test_a_change_between_epochs_reaches_the_very_next_batch(class_folder, workers):
    adder = Adder()
    steps = [T.Map(adder, on="label"), T.Map(adder.twice, on="label"), AddingOp(adder)]
    with fio.Loader(class_folder, 8, pipeline=steps, fields=["label"], **workers) as loader:
        assert column(loader, "label").tolist() == [4] * 8 + [5] * 8 + [6] * 8
        time.sleep(0.1)  # in which work on the next epoch would be done
        adder.amount = 10
        assert column(loader, "label").tolist() == [40] * 8 + [41] * 8 + [42] * 8


def test_values_are_the_users_to_change_and_to_reuse():
    scratch = threading.local()

    def in_place(value, rng):
        value += 1
        return value

    stored = [{"x": np.zeros(2)} for _ in range(3)]
    loader = fio.Loader(stored, 3, pipeline=[T.Map(in_place, on="x")])
    assert column(loader).tolist() == column(loader).tolist() == [[1, 1]] * 3

    def into_scratch(value, rng):
        vars(scratch).setdefault("out", np.empty(3, np.float32))[:] = value
        return scratch.out

    batch = transformed(NUMBERS, [T.Map(into_scratch, on="x")])
    assert batch["x"][:, 0].tolist() == list(range(10))


def at_five(result):
    return lambda value, rng: result() if value[0] == 5 else value


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: 1 / 0, r"Map\(<lambda>\) raised ZeroDivisionError"),
        (lambda: next(iter(())), "raised StopIteration"),
        (lambda: None, "'x': Map.* returned None"),
        (lambda: np.zeros((2, 2)), r"'x': Map.* must return Array.*shape \(2, 2\)"),
        (lambda: "text", "'x': Map.* must return Array"),
    ],
)
def test_a_failure_names_the_operation_and_the_sample(result, message):
    step = T.Map(at_five(result), on="x")
    with pytest.raises(fio.DataError, match=f"sample 5 of .*{message}"):
        column(fio.Loader(NUMBERS, 4, pipeline=[step], threads=2))


def test_code_that_always_fails_stops_the_building_but_one_bad_sample_does_not():
    with pytest.raises(fio.DataError, match=r"sample 0 .*Map.*TypeError.*argument") as caught:
        fio.Loader(NUMBERS, 4, pipeline=[T.Map(lambda value: value, on="x")])
    assert isinstance(caught.value.__cause__, TypeError)
    step = T.Map(at_five(lambda: 1 / 0), on="x")
    epoch = iter(fio.Loader(NUMBERS, 1, pipeline=[step], indices=[5, 6]))
    with pytest.raises(fio.DataError, match="sample 5"):
        next(epoch)
    assert next(epoch)["label"] == 6
    with pytest.raises(fio.FastioError, match=r"MapBatch.* returned 1 values .*samples \[0, 0\]"):
        fio.Loader(NUMBERS, 4, pipeline=[T.MapBatch(lambda batch, rng: batch[:1], on="x")])


class DropFirst(fio.Op):
    def transform(self, sample, rng):
        return {name: sample[name][1:].tolist() for name in sample if name != "image"}


class Areas(fio.Op):
    def output_fields(self, kinds):
        if not isinstance(kinds.get("boxes"), fields.Boxes):
            raise ValueError("needs boxes")
        return {"area": fields.Float(per="boxes")}

    def transform(self, sample, rng):
        return {"area": np.prod(sample["boxes"][:, 2:] - sample["boxes"][:, :2], axis=1)}


def test_an_operation_on_several_fields():
    batch = transformed(SCENES, [DropFirst(), Areas()], SCENE)
    assert [each.tolist() for each in batch["labels"]] == [[], [1, 2], [1]]
    assert [each.tolist() for each in batch["area"]] == [[], [16, 16], [16]]
    batch = transformed(SCENES, [Areas(), T.Crop(6, 6, 3, 3)], SCENE)
    assert batch["area"].shapes.tolist() == [[0]] * 3
    with pytest.raises(fio.DataError, match="sample 1 .*'labels'.* 3 entries for the 2 boxes"):
        transformed(SCENES, [DropFirst(on="boxes")], SCENE)
    with pytest.raises(fio.FastioError, match="Areas .step 1 .*needs boxes"):
        fio.Loader(PHOTOS, 1, pipeline=[Areas()])


def test_fields_returned_for_some_samples_only():
    class Sometimes(fio.Op):
        def __init__(self, name, when):
            super().__init__(on="__index__")
            self.name, self.when = name, when

        def transform(self, sample, rng):
            return {self.name: -1} if sample["__index__"] in self.when else {}

    assert transformed(NUMBERS[:3], [Sometimes("label", [1])])["label"].tolist() == [0, -1, 2]
    for when in ([0, 1], [2]):
        for size in (1, 3):
            loader = fio.Loader(NUMBERS[:3], size, pipeline=[Sometimes("new", when)])
            with pytest.raises(fio.DataError, match="sample 2 .*for every sample or for none"):
                list(loader)


def test_an_operation_on_whole_batches():
    class Count(fio.Op):
        def transform_batch(self, batch, rng):
            assert isinstance(batch["boxes"], fio.Ragged)
            return {"count": batch["boxes"].shapes[:, 0] * batch["__valid__"]}

    steps, source = [Count(on=["boxes", "__valid__"])], fio.open(SCENES, fields=SCENE)
    batch = fio.Loader(source, 4, pipeline=steps, fields=["count"], last_batch="pad").peek()
    assert batch["count"].tolist() == [0, 3, 2, 0]


def test_what_is_and_is_not_an_operation():
    class Crop(T.Crop):
        def transform(self, sample, rng):
            return {}

    built_in = [each for each in map(vars(T).get, T.__all__) if isinstance(each, type)]
    assert built_in and all(issubclass(each, fio.Op) for each in built_in)
    public = [name for name in dir(fio.Op) if not name.startswith("__")]
    assert public == ["on", "output_fields", "transform", "transform_batch"]
    for step, message in [
        (noise, "wrap it in T.Map"),
        (fio.Op(), "must define either transform or transform_batch"),
        (Crop(0, 0, 1, 1), "subclass fio.Op instead"),
        (T.Map(noise), "Map .step 1.*no field 'image'"),
        (T.Map(noise, on="x", returns=int), "not as a kind from fio.fields"),
    ]:
        with pytest.raises(fio.FastioError, match=message):
            fio.Loader(NUMBERS, 1, pipeline=[step])


def ragged_noise(value, rng):
    if value[0] == 99:
        return np.full((1, 1), value[3] + 0.0)
    result = np.empty((1 + rng.integers(0, 3, 1, np.int32)[0], 2))
    result[:] = np.float64(value[0]) + rng.random()
    return result


def test_compiled_code_gives_what_python_gives_and_fails_as_clearly():
    samples = [*NUMBERS, {"x": np.float32([99, 0, 0]), "label": 0}]

    def epoch(jit):
        steps = [T.Map(ragged_noise, on="x", jit=jit)]
        steps += [T.Map(lambda label, rng: label + rng.random(), on="label", jit=jit)]
        return iter(fio.Loader(samples, 4, pipeline=steps, ragged=["x"], threads=1))

    plain, compiled = epoch(False), epoch(True)
    assert snapshot([next(compiled), next(compiled)]) == snapshot([next(plain), next(plain)])
    with pytest.raises(fio.DataError, match=r"sample 10 .*Map\(ragged_noise\) raised IndexError"):
        next(compiled)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda value, rng: Image.fromarray(value), "(?s)cannot compile <lambda>.*leave out jit"),
        (lambda value: value, r"cannot compile <lambda>\(value, rng\)"),
        (lambda value, rng: None, "must return an array or a number"),
        (Adder().twice, "Adder.twice is a method"),
    ],
)
def test_what_numba_cannot_compile_fails_as_the_loader_is_built(fn, message):
    with pytest.raises(fio.FastioError, match=message):
        fio.Loader(NUMBERS, 1, pipeline=[T.Map(fn, on="x", jit=True)])
