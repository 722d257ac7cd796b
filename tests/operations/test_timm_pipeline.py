"""T.timm_pipeline, against timm's create_transform."""

import inspect
import pickle
import random

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from augmenting import assert_same_distribution, augmented, difference, torch
from hugging import offline
from photos import photo

PHOTOS = [photo(*size) for size in ((75, 100), (101, 67), (48, 48), (23, 90), (31, 20))]
RECIPE = {
    "input_size": (3, 32, 32),
    "is_training": True,
    "auto_augment": "rand-m9-mstd0.5-inc1",
    "interpolation": "random",
    "re_prob": 0.25,
    "re_mode": "pixel",
    "mixup_alpha": 0.8,
    "cutmix_alpha": 1.0,
    "label_smoothing": 0.1,
    "num_classes": 5,
}


@pytest.fixture(scope="module")
def timm_data():
    return offline("timm.data")


def through_timm(transform, image):
    return transform(Image.fromarray(image.squeeze())).numpy()


def names(steps):
    return " ".join(type(step).__name__ for step in steps)


def test_the_arguments_have_timms_order_and_defaults(timm_data):
    ours = inspect.signature(T.timm_pipeline).parameters
    theirs = inspect.signature(timm_data.create_transform).parameters
    positional = [name for name, each in ours.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert positional == list(theirs)[: len(positional)]
    assert all(ours[name].default == theirs[name].default for name in ours.keys() & theirs.keys())
    defaults = {name: each.default for name, each in theirs.items()}
    assert repr(T.timm_pipeline(**defaults)) == repr(T.timm_pipeline())


@pytest.mark.parametrize("size", [32, (3, 33, 33), (24, 41)])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"crop_pct": 0.95, "interpolation": "bicubic"},
        {"crop_pct": 1.15, "interpolation": "lanczos"},
        {"crop_mode": "squash"},
        {"crop_mode": "border", "crop_pct": 1.0, "interpolation": "bicubic"},
        {"crop_mode": "border", "mean": (0.1, 0.5, 0.9)},
        {"crop_border_pixels": 3},
        {"is_training": True, "no_aug": True, "interpolation": "random"},
    ],
    ids=str,
)
def test_fixed_crops_are_within_a_level_of_timms(timm_data, size, arguments):
    transform = timm_data.create_transform(size, normalize=False, **arguments)
    steps = T.timm_pipeline(size, normalize=False, **arguments)
    for ours, image in zip(augmented(PHOTOS, steps), PHOTOS, strict=True):
        assert difference(ours, through_timm(transform, image)).max() <= 1


@pytest.mark.parametrize("channels", [1, 3])
def test_a_models_own_settings_give_timms_values(timm_data, channels):
    model = offline("timm").create_model("test_resnet", in_chans=channels)
    given = {"input_size": (channels, 40, 40), "mean": [0.4], "std": [0.25]}
    config = timm_data.resolve_data_config(given if channels == 1 else {}, model=model)
    image = photo(200, 170, channels=channels)
    (ours,) = augmented([image], T.timm_pipeline(**config))
    theirs = through_timm(timm_data.create_transform(**config), image)
    assert difference(ours, theirs).max() <= 1.001 / 255 / min(config["std"])


def test_a_mean_for_other_channels_is_averaged_with_a_warning():
    with pytest.warns(UserWarning, match="average") as caught:
        normalize = T.timm_pipeline((1, 8, 8))[-1]
    assert np.allclose([*normalize.mean, *normalize.std], [0.449, 0.226])
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((60, 80), {"vflip": 0.3}),
        ((12, 120), {"scale": (0.5, 1)}),  # No attempt fits.
        ((60, 80), {"train_crop_mode": "rkrc"}),
        ((80, 60), {"train_crop_mode": "rkrr", "scale": (0.7, 1.5), "ratio": (0.7, 1.3)}),
    ],
    ids=str,
)
def test_random_crops_are_distributed_as_timms(timm_data, shape, arguments):
    """Each pixel holds its own place, so a few of them say where the crop lay."""
    ys, xs = np.indices(shape)
    image = np.dstack([2 * ys, 2 * xs, ys + xs]).astype(np.uint8)
    arguments |= {"is_training": True, "color_jitter": None, "normalize": False}
    transform = timm_data.create_transform((20, 24), **arguments)
    random.seed(0)
    torch.manual_seed(0)
    theirs = np.array([through_timm(transform, image) for _ in range(1500)])
    ours = np.array(augmented([image], T.timm_pipeline((20, 24), **arguments), 3000))
    assert_same_distribution(ours[:, :2, ::19, ::23], theirs[:, :2, ::19, ::23])


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"color_jitter": (0.1, 0.2, 0.3, 0.1), "color_jitter_prob": 0.6, "grayscale_prob": 0.2},
        {"color_jitter": None, "gaussian_blur_prob": 0.7},
        {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic"},
        {"auto_augment": "augmix-m5-w2", "interpolation": "random"},
        {"auto_augment": "original", "mean": (0.9, 0.1, 0.5)},
        {"auto_augment": "3a"},
    ],
    ids=str,
)
def test_whole_recipes_are_distributed_as_timms(timm_data, arguments):
    def summary(images):
        images = np.array(images, np.float64)
        edges = abs(np.diff(images, axis=3)).mean(axis=(1, 2, 3))
        return np.column_stack([images.mean(axis=(2, 3)), images.std(axis=(2, 3)), edges])

    transform = timm_data.create_transform(32, True, **arguments)
    for library in (random, np.random):
        library.seed(0)
    torch.manual_seed(0)
    theirs = [through_timm(transform, PHOTOS[0]) for _ in range(800)]
    ours = augmented(PHOTOS[:1], T.timm_pipeline(32, True, **arguments), 2000)
    assert_same_distribution(summary(ours), summary(theirs))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"is_training": False}, "Resize CenterCrop Normalize"),
        ({"no_aug": True}, "Resize CenterCrop Normalize RandomApply"),
        ({"hflip": 0}, "RandomResizedCrop RandAugment Normalize RandomErasing RandomApply"),
        (
            {"hflip": 0, "auto_augment": "3a", "re_prob": 0, "use_prefetcher": True},
            "RandomResizedCrop AutoAugment ColorJitter RandomApply ChannelsFirst",
        ),
    ],
)
def test_the_steps_are_in_timms_order(arguments, expected):
    assert names(T.timm_pipeline(**RECIPE | {"interpolation": "bicubic"} | arguments)) == expected


@pytest.mark.parametrize(
    "arguments",
    [{}, {"train_crop_mode": "rkrc", "re_count": 2}, {"use_prefetcher": True, "re_prob": 0}],
    ids=str,
)
def test_it_pickles_and_prints_and_no_worker_changes_a_byte(arguments):
    def batch(steps, **options):
        samples = [{"image": image, "label": label} for label, image in enumerate(PHOTOS)]
        with fio.Loader(samples, 20, pipeline=steps, indices=[*range(5)] * 4, **options) as loader:
            return loader.peek()

    steps = T.timm_pipeline(**RECIPE | arguments)
    copied = pickle.loads(pickle.dumps(steps))
    assert repr(copied) == repr(steps) and "object at" not in repr(steps)
    first, second = batch(steps, threads=2), batch(copied, threads=0)
    assert first["image"].shape == (20, 3, 32, 32) and np.allclose(first["label"].sum(1), 1)
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_labels_can_be_smoothed_without_mixing():
    steps = T.timm_pipeline(8, True, label_smoothing=0.2, num_classes=2)
    samples = [{"image": PHOTOS[0], "label": label} for label in range(2)]
    labels = fio.Loader(samples, 2, pipeline=steps, threads=0).peek()["label"]
    assert np.allclose(labels, [[0.9, 0.1], [0.1, 0.9]])


def test_mixing_can_be_turned_off_between_epochs():
    steps = T.timm_pipeline(**RECIPE)
    samples = [{"image": image, "label": label} for label, image in enumerate(PHOTOS)]
    with fio.Loader(samples, 5, pipeline=steps, indices=[*range(5)] * 4) as loader:
        assert any(batch["label"].max() < 0.9 for batch in loader)
        steps[-1].p = 0
        assert all(np.allclose(batch["label"], 0.9 * np.eye(5) + 0.02) for batch in loader)


@pytest.mark.parametrize("config", ["rand-m9-n4", "augmix-m5", "v0"])
def test_grey_images_take_the_whole_recipe(config):
    grey = {"input_size": (1, 16, 16), "mean": [0.5], "std": [0.2], "re_prob": 0.5}
    steps = T.timm_pipeline(**grey, is_training=True, auto_augment=config, re_mode="rand")
    assert np.shape(augmented([photo(30, 40, channels=1)], steps, 40)) == (40, 1, 16, 16)


def test_timms_prefetcher_can_finish_the_batches(timm_data):
    def loader(**arguments):
        samples = [{"image": image, "label": 0} for image in PHOTOS]
        steps = T.timm_pipeline(16, **arguments)
        return fio.Loader(samples, 5, pipeline=steps, output="torch", as_tuple=True, threads=0)

    bytes_only = loader(use_prefetcher=True)
    ((images, _),) = timm_data.loader.PrefetchLoader(bytes_only, device=torch.device("cpu"))
    torch.testing.assert_close(images, loader().peek()[0])


def test_only_images_get_their_channels_first_for_a_prefetcher():
    sample = {"image": PHOTOS[0], "volume": np.zeros((2, 3, 4), np.float32)}
    batch = fio.Loader([sample], 1, pipeline=T.timm_pipeline(16, use_prefetcher=True)).peek()
    assert (batch["image"].shape, batch["volume"].shape) == ((1, 3, 16, 16), (1, 2, 3, 4))


def test_erasing_that_is_left_to_a_prefetcher_is_warned_of():
    with pytest.warns(UserWarning, match="re_prob has no effect"):
        T.timm_pipeline(**RECIPE, use_prefetcher=True)


@pytest.mark.parametrize(
    "arguments",
    [
        {"tf_preprocessing": True},
        {"separate": True},
        {"naflex": True},
        {"patchify": True},
        {"re_num_splits": 2},
        {"cutmix_minmax": (0.2, 0.8)},
        {"mode": "elem"},
        {"correct_lam": False},
        {"re_split": True},
        {"interpolation": "lanczos"},
        {"input_size": (1, 3, 8, 8)},
        {"train_crop_mode": "other"},
        {"color_jitter": (0.1, 0.2), "auto_augment": None},
        {"auto_augment": True},
        {"hflip": 2},
        {"re_mode": "noise"},
        {"mixup_alpha": -1},
        {"switch_prob": 1.5},
        {"interpolation": "hamming"},
        {"interpolation": "random", "is_training": False},
        {"crop_mode": "edge", "is_training": False, "interpolation": "bicubic"},
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused_by_name(arguments):
    with pytest.raises(fio.UsageError, match=next(iter(arguments))):
        T.timm_pipeline(**RECIPE | arguments)


def test_the_defaults_of_timms_script_change_nothing():
    unset = "train_crop_mode color_jitter_prob grayscale_prob gaussian_blur_prob cutmix_minmax"
    neutral = dict.fromkeys([*unset.split(), "scale", "ratio", "crop_pct", "crop_mode"])
    neutral |= {"mode": "batch", "correct_lam": True, "re_split": False, "num_aug_splits": 0}
    assert repr(T.timm_pipeline(**RECIPE, **neutral)) == repr(T.timm_pipeline(**RECIPE))
    with pytest.raises(fio.UsageError, match="as mixup_prob"):
        T.timm_pipeline(**RECIPE, prob=0.5)


def test_lanczos_goes_only_with_the_policy_that_never_warps(timm_data):
    arguments = {"input_size": 16, "is_training": True, "interpolation": "lanczos"}
    assert len(augmented(PHOTOS[:1], T.timm_pipeline(**arguments, auto_augment="3a"), 8)) == 8
    theirs = timm_data.create_transform(**arguments, auto_augment="rand-n100-p1")
    random.seed(0), np.random.seed(0)
    with pytest.raises(ValueError, match="LANCZOS"):
        through_timm(theirs, PHOTOS[0])
