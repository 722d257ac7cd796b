"""MixUp and CutMix."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import F, assert_same_distribution, bounds, torch, v2
from hugging import offline
from loading import MEAN, STD
from photos import photo

SAMPLES = [{"image": photo(12, 16, seed), "label": seed} for seed in range(6)]


def batches(pipeline, batch_size=6, samples=SAMPLES, **options):
    with fio.Loader(samples, batch_size, pipeline=pipeline, threads=1, **options) as loader:
        return list(loader)


@pytest.mark.parametrize("layout", ["CHW", "HWC", "channels_last"])
@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_equal_to_torchvision_at_the_same_parameters(name, layout):
    pytest.importorskip("torchvision", "0.21")  # For `transform`.
    normalize = T.Normalize(MEAN, STD, layout=layout)
    (plain,) = batches([T.Normalize(MEAN, STD)], output="torch")
    (mixed,) = batches([normalize, getattr(T, name)(alpha=9, num_classes=7)], output="torch")
    images = mixed["image"].permute(0, 3, 1, 2) if layout == "HWC" else mixed["image"]
    share = float(mixed["label"][0, 0])
    assert 0 < share < 1
    top, left, height, width = bounds((images != plain["image"]).any(0).any(0).numpy())
    parameters = {"lam": share, "labels": plain["label"], "batch_size": 6}
    parameters["box"] = left, top, left + width, top + height
    parameters["lam_adjusted"] = 1 - height * width / (12 * 16)
    op = getattr(v2, name)(num_classes=7)
    torch.testing.assert_close(images, op.transform(plain["image"], parameters), atol=1e-6, rtol=0)
    torch.testing.assert_close(mixed["label"], op.transform(plain["label"], parameters))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16"])
def test_mixup_rounds_to_the_images_dtype(dtype):
    (mixed,) = batches([T.Convert(dtype), T.MixUp(num_classes=6)])
    images = np.array([sample["image"] for sample in SAMPLES], float)
    assert mixed["image"].dtype == dtype
    assert abs(mixed["image"] - np.tensordot(mixed["label"], images, 1)).max() <= 0.501


@pytest.mark.parametrize(("name", "alpha"), [("MixUp", 0.2), ("MixUp", 4.0), ("CutMix", 1.0)])
def test_shares_are_distributed_as_torchvisions(name, alpha):
    mixed = batches([getattr(T, name)(alpha=alpha, num_classes=2)], 2, indices=[0, 1] * 500)
    torch.manual_seed(0)
    op, images = getattr(v2, name)(alpha=alpha, num_classes=2), torch.zeros(2, 3, 12, 16)
    theirs = [op(images, torch.arange(2))[1][0, 0].item() for _ in range(2000)]
    assert_same_distribution([batch["label"][0, 0] for batch in mixed], theirs)


@pytest.mark.parametrize("op", [T.MixUp, T.CutMix])
def test_padding_is_never_mixed_into_a_valid_row(op):
    steps = [op(alpha=9, num_classes=6)]
    (padded,), (plain,) = batches(steps, 9, last_batch="pad"), batches(steps)
    for name in plain:
        assert np.array_equal(padded[name][:6], plain[name])
    assert (padded["image"][6:] == SAMPLES[5]["image"]).all()
    assert (padded["label"][6:] == np.eye(6)[5]).all()


def test_mixup_or_cutmix_or_neither_is_chosen_for_the_whole_batch():
    flat = [{"image": np.full((8, 8, 3), 200 * i, np.uint8), "label": i} for i in range(2)]
    either = T.RandomChoice([T.MixUp(alpha=9, num_classes=2), T.CutMix(alpha=9, num_classes=2)])
    kinds = []
    for batch in batches([T.RandomApply([either], 2 / 3)], 2, flat, indices=[0, 1] * 150):
        means = batch["image"].mean(axis=(1, 2, 3))
        np.testing.assert_allclose(means, batch["label"] @ [0, 200], atol=0.51)
        kinds.append(2 if np.ptp(batch["image"][0]) else int(means[0] > 0))
    assert np.bincount(kinds, minlength=3).min() > 30


def test_probabilities_are_mixed_again_and_later_steps_follow():
    steps = [T.MixUp(num_classes=6), T.MixUp(), T.Normalize(0, 1, 1, layout="HWC")]
    (mixed,) = batches(steps, ragged="image")
    images = np.array([sample["image"] for sample in SAMPLES], float)
    assert (np.count_nonzero(mixed["label"], axis=1) == 3).all()
    assert abs(list(mixed["image"]) - np.tensordot(mixed["label"], images, 1)).max() <= 1


def test_bad_samples_are_named():
    with pytest.raises(fio.DataError, match=r"sample 5\b.*num_classes=5"):
        batches([T.MixUp(num_classes=5)])
    uneven = [*SAMPLES[:2], {"image": photo(5, 5), "label": 0}]
    with pytest.raises(fio.DataError, match=r"sample 2\b.*CutMix needs one shape"):
        batches([T.CutMix(num_classes=5)], samples=uneven, ragged="image")


@pytest.mark.parametrize(
    ("more", "arguments", "message"),
    [
        ({"label": F.Int()}, {}, "pass num_classes"),
        ({"label": F.Float()}, {"num_classes": 2}, "must hold a class number"),
        ({"label": F.Array("float32", (3,))}, {"num_classes": 2}, "2 probabilities"),
        ({"class": F.Int()}, {"num_classes": 2}, "labels_getter="),
        ({"label": F.Int(), "mask": F.Mask()}, {"num_classes": 2}, "cannot mix 'mask'"),
    ],
)
def test_what_cannot_be_mixed_fails_before_any_batch(more, arguments, message):
    values = {F.Int: 0, F.Float: 0.5, F.Array: np.ones(3, np.float32), F.Mask: np.eye(2, dtype="B")}
    sample = {"image": photo(2, 2), **{name: values[type(kind)] for name, kind in more.items()}}
    source = fio.open([sample], fields={"image": F.Image(), **more})
    with pytest.raises(ValueError, match=f"MixUp.*{message}"):
        fio.Loader(source, 1, pipeline=[T.MixUp(**arguments)])


@pytest.mark.parametrize("p", [0, 1])
@pytest.mark.parametrize("op", [T.MixUp, T.CutMix])
def test_smoothed_labels_are_timms_whether_or_not_the_batch_is_mixed(op, p):
    mixup_target = offline("timm.data.mixup").mixup_target

    def mixed(**smoothing):
        steps = [T.RandomApply([T.RandomChoice([op(alpha=9, num_classes=7, **smoothing)])], p)]
        return batches(steps, 2, indices=[4, 1], output="torch")[0]

    plain, smoothed = mixed(), mixed(label_smoothing=0.2)
    share = float(plain["label"][0, 4])
    assert (share < 1) == p and torch.equal(plain["image"], smoothed["image"])
    theirs = mixup_target(torch.tensor([4, 1]), 7, share, 0.2)
    torch.testing.assert_close(smoothed["label"], theirs, atol=2e-7, rtol=0)


def test_every_skipped_step_still_smooths_and_the_amount_can_be_assigned():
    second = T.CutMix(label_smoothing=0.3)
    steps = [T.RandomApply([T.MixUp(num_classes=6), second], 0)]
    with fio.Loader(SAMPLES, 6, pipeline=steps) as loader:
        assert np.allclose(next(iter(loader))["label"], 0.7 * np.eye(6) + 0.05)
        second.label_smoothing = 0.6
        assert np.allclose(next(iter(loader))["label"], 0.4 * np.eye(6) + 0.1)
    with pytest.raises(fio.UsageError, match="label_smoothing must be between 0 and 1"):
        T.MixUp(label_smoothing=1.5)


def test_the_switch_and_the_shares_are_distributed_as_timms():
    timm_data = offline("timm.data")
    images = np.repeat(np.float32([0, 1]), 15 * 20).reshape(2, 15, 20, 1)
    arguments = {"mixup_alpha": 0.8, "cutmix_alpha": 1.0, "switch_prob": 0.3}

    def summary(images, labels):
        """The label, whether there is a blend, and where there is a patch."""
        first = np.asarray(images[0]).reshape(15, 20)
        return float(labels[0, 0]), 0 < first[0, 0] < 1, *bounds(first == 1)

    mix = T.timm_pipeline(
        is_training=True, mixup_prob=0.8, label_smoothing=0.1, num_classes=2, **arguments
    )[-1]
    samples = [{"image": image, "label": label} for label, image in enumerate(images)]
    source = fio.open(
        samples, fields={"image": F.Image(channels=1, dtype="float32"), "label": F.Int()}
    )
    ours = [summary(*b) for b in batches([mix], 2, source, indices=[0, 1] * 1500, as_tuple=True)]
    np.random.seed(0)
    op = timm_data.Mixup(prob=0.8, label_smoothing=0.1, num_classes=2, **arguments)
    tensor = torch.from_numpy(images).permute(0, 3, 1, 2)
    theirs = [summary(*op(tensor.clone(), torch.arange(2))) for _ in range(3000)]
    assert_same_distribution(np.round(ours, 5), np.round(theirs, 5))
