"""AutoAugment and AugMix against torchvision's, and the policies with a `config` against timm's."""

import pickle
import random

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from augmenting import F, assert_same_distribution, augmented, reference, torch, v2
from loading import MEAN, STD, transformed
from photos import encode, photo

FILL = (124, 116, 104)
IMAGE = photo(22, 30) // 4 * 3 + 30
RECIPE = "rand-m9-mstd0.5-inc1"


def ours_for(config, **options):
    kinds = {"rand": T.RandAugment, "augmix": T.AugMix}
    return kinds.get(config.split("-")[0], T.AutoAugment)(config=config, **options)


def by_timm(config, image, count, interpolation="random", fill=FILL):
    """`count` results of the policy that timm's `create_transform` makes of `config`."""
    data = pytest.importorskip("timm.data")
    _, policy, _ = data.create_transform(
        min(image.shape[:2]),
        is_training=True,
        auto_augment=config,
        interpolation=interpolation,
        mean=[level / 255 for level in fill],
        color_jitter=None,
        separate=True,
    )
    random.seed(0)
    np.random.seed(0)
    picture = PIL.Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.array([policy(picture) for _ in range(count)]).reshape(count, *image.shape)


def by_torchvision(policy, image, count):
    torch.manual_seed(0)
    return np.array([reference(policy, image) for _ in range(count)])


def tally(results):
    seen = {}
    for result in results:
        seen.setdefault(result.tobytes(), [result.astype(np.int16), 0])[1] += 1
    return map(np.array, zip(*seen.values(), strict=True))


def assert_same_outcomes(ours, theirs, close, strays=0.0):
    """Each of our results is `close` to one of theirs, and comes as often.

    A share of `strays` may be unmatched, where some outcomes are too rare to be among theirs.
    """
    possible, expected = tally(theirs)
    counts = np.zeros(len(possible))
    for result, count in zip(*tally(ours), strict=True):
        errors = abs(possible - result)
        nearest = errors.sum(axis=(1, 2, 3)).argmin()
        counts[nearest] += count * close(errors[nearest])
    assert counts.sum() >= (1 - strays) * len(ours)
    assert (abs(counts - expected) < 4 * np.sqrt(counts + expected)).all()


def within_a_level(errors):
    return errors.max() <= 1 and errors.mean() < 0.03


def summary(results, image):
    """How far each channel has moved, and in which direction."""
    moved = np.array(results, int) - image
    return np.hstack([abs(moved).mean((1, 2)), moved.mean((1, 2))]).round(1)


@pytest.mark.parametrize(
    ("config", "interpolation", "channels"),
    [
        ("rand-m9-n1-inc1", "bicubic", 3),
        ("rand-m7-n1-p1", "bilinear", 3),
        ("rand-m9-n1-p1-inc0", "random", 1),
        ("rand-n1-p0.8-tweights", "nearest", 3),
        ("rand-m3-n1-p1-t3aw", "bicubic", 3),
        ("rand-m25-mmax30-n1-p1-inc1", "bicubic", 3),
        ("rand-m25-mmax30-n1-p1", "bilinear", 1),
        ("rand-m25-n2-t3a", "bicubic", 3),
        ("rand-m0-n1-p1", "bicubic", 3),
    ],
)
def test_rand_augment_gives_timms_changes_as_often(config, interpolation, channels):
    image, fill = IMAGE[..., :channels], FILL[:channels]
    theirs = by_timm(config, image, 3000, interpolation, fill)
    op = T.RandAugment(config, interpolation=interpolation, fill=fill)
    assert_same_outcomes(augmented([image], [op], 3000), theirs, within_a_level)


@pytest.mark.parametrize("size", [(1, 1), (2, 5), (5, 2), (3, 3), (40, 131)])
@pytest.mark.parametrize("config", ["rand-m8-n1-p1", "rand-m6-n1-p1-t3a", "rand-m9-n1-p1-t3a"])
def test_colours_and_nearest_warps_are_exactly_timms_at_any_size(config, size):
    image = np.random.default_rng(0).integers(3, 250, (*size, 3), np.uint8)
    theirs = by_timm(config, image, 200, "nearest")
    ours = augmented([image], [T.RandAugment(config, interpolation="nearest", fill=FILL)], 200)
    assert {result.tobytes() for result in ours} == {result.tobytes() for result in theirs}


@pytest.mark.parametrize("config", ["original", "originalr", "v0", "v0r"])
def test_auto_augment_gives_timms_pairs_as_often(config):
    theirs = by_timm(config, IMAGE, 4000, "nearest")
    ours = augmented([IMAGE], [T.AutoAugment(config, "nearest", FILL)], 4000)
    assert_same_outcomes(ours, theirs, lambda errors: not errors.any(), 0.003)


@pytest.mark.parametrize(
    "config",
    [
        RECIPE,
        "rand-m6-n3-mstd4-p0.9",
        "rand-m8-mstd101-mmax6-p1-t3a",
        "rand-n6-p1-tweights",
        "original-mstd3",
        "3a",
        "augmix",
        "augmix-m7-w4-d2-mstd1-a0.4",
        "augmix-m9-w2-b1",
    ],
)
def test_random_amounts_are_distributed_as_timms(config):
    image = IMAGE[:, :22]  # timm's AugMix takes only squares.
    theirs = by_timm(config, image, 1000)
    ours = augmented([image], [ours_for(config, fill=FILL)], 4000)
    assert_same_distribution(summary(ours, image), summary(theirs, image))


@pytest.mark.parametrize("blended", ["", "-b1"])
def test_augmix_blends_as_timm_does(blended):
    # So large an alpha makes the weights even.
    config, image = f"augmix-m6-w1-d1-mstd0-a999999999{blended}", IMAGE[:, :22]
    theirs = by_timm(config, image, 300, "bicubic")
    ours = augmented([image], [T.AugMix(config, interpolation="bicubic", fill=FILL)], 100)
    assert all(abs(theirs - result.astype(int)).max(axis=(1, 2, 3)).min() <= 1 for result in ours)


@pytest.mark.parametrize("policy", ["IMAGENET", "CIFAR10", "SVHN"])
def test_auto_augment_gives_torchvisions_pairs_as_often(policy):
    policy = v2.AutoAugmentPolicy[policy]
    theirs = by_torchvision(v2.AutoAugment(policy, fill=FILL), IMAGE, 4000)
    ours = augmented([IMAGE], [T.AutoAugment(policy, fill=FILL)], 4000)
    # A shear of 0.2 puts every fifth line midway between two pixels, and either may be taken.
    assert_same_outcomes(ours, theirs, lambda errors: (errors > 2).mean() < 0.07, 0.005)


@pytest.mark.parametrize("all_ops", [True, False])
def test_augmix_has_torchvisions_changes(all_ops):
    # So small an alpha leaves either the image or its one copy.
    arguments = {"severity": 10, "mixture_width": 1, "chain_depth": 1, "all_ops": all_ops}
    theirs = v2.AugMix(**arguments)
    theirs._sample_dirichlet = lambda alphas: torch.eye(alphas.shape[1])[
        torch.randint(alphas.shape[1], (1,))
    ]
    ours = augmented([IMAGE], [T.AugMix(alpha=1e-9, **arguments)], 3000)
    theirs = by_torchvision(theirs, IMAGE, 3000)
    assert_same_outcomes(ours, theirs, lambda errors: errors.max() <= 1, 0.005)


@pytest.mark.parametrize("arguments", [(), (8, 2, 2, 0.3), (10, 5, 1, 4.0, False)], ids=str)
def test_augmix_is_distributed_as_torchvisions(arguments):
    theirs = by_torchvision(v2.AugMix(*arguments), IMAGE, 700)
    ours = augmented([IMAGE], [T.AugMix(*arguments)], 3000)
    assert_same_distribution(summary(ours, IMAGE), summary(theirs, IMAGE))


def test_augmix_treats_16_bits_as_it_treats_8():
    shallow = np.array(augmented([IMAGE], [T.AugMix(chain_depth=1)], 100))
    deep = np.array(augmented([IMAGE * np.uint16(257)], [T.AugMix(chain_depth=1)], 100))
    assert abs(deep / 257 - shallow).max() <= 3


def test_a_config_brings_timms_defaults():
    plain = augmented([IMAGE], [T.RandAugment(RECIPE)], 100)
    spelt = T.RandAugment(config=RECIPE, interpolation="random", fill=128)
    assert np.array_equal(plain, augmented([IMAGE], [spelt], 100))
    assert repr(T.RandAugment(RECIPE)) == f"RandAugment(config='{RECIPE}', interpolation='random')"


def test_mstdinf_is_even_with_a_warning_that_timm_skips_it():
    with pytest.warns(UserWarning, match="timm itself skips"):
        op = T.RandAugment("rand-mstdinf")
    even = augmented([IMAGE], [T.RandAugment("rand-mstd101")], 50)
    assert np.array_equal(augmented([IMAGE], [op], 50), even)


def test_timms_colours_leave_alpha_alone():
    rgba, op = photo(22, 30, channels=4), T.RandAugment("rand-m7-p1-t3a")
    results = np.array(augmented([rgba], [op], 30))
    assert (results[..., 3] == rgba[..., 3]).all()
    assert np.array_equal(results[..., :3], augmented([rgba[..., :3].copy()], [op], 30))


@pytest.mark.parametrize(
    "op", [T.RandAugment("rand-m5-p1-tweights"), T.AutoAugment("svhn")], ids=str
)
def test_targets_move_with_the_image(op):
    mask = np.zeros((60, 80), np.uint8)
    mask[24:36, 34:46] = 1
    sample = {"image": photo(60, 80), "mask": mask, "boxes": np.array([[34, 24, 46, 36]], "f4")}
    kinds = {"image": F.Image(), "mask": F.Mask(), "boxes": F.Boxes()}
    batch = transformed([sample] * 60, [op], kinds)
    moved = 0
    for result, boxes in zip(batch["mask"], batch["boxes"], strict=True):
        ys, xs = np.nonzero(result)
        if len(ys) > 130:  # It is still in the picture.
            centre = boxes.reshape(2, 2).mean(axis=0)
            assert abs(centre - 0.5 - (xs.mean(), ys.mean())).max() <= 1
            moved += abs(centre - (40, 30)).max() > 3
    assert moved > 10


@pytest.mark.parametrize(
    "op", [T.RandAugment(RECIPE), T.AutoAugment(), T.AugMix(), T.AugMix("augmix-b1")], ids=str
)
def test_bytes_do_not_depend_on_threads_or_chunks(op):
    files = [{"image": encode(photo(40 + seed, 50, seed))} for seed in range(24)]
    source = fio.open(files, fields={"image": F.Image()})
    steps = [op, T.RandomApply([pickle.loads(pickle.dumps(op))]), T.RandomHorizontalFlip()]

    def pixels(batch_size, threads):
        pipeline = [*steps, T.CenterCrop(32), T.Normalize(MEAN, STD)]
        with fio.Loader(source, batch_size, pipeline=pipeline, threads=threads) as loader:
            return np.concatenate([batch["image"] for batch in loader])

    assert np.array_equal(pixels(1, 0), pixels(12, 3))


def test_a_config_can_be_assigned_between_epochs():
    op = T.RandAugment("rand-p0")
    with fio.Loader([{"image": IMAGE}] * 20, 20, pipeline=[op]) as loader:
        assert (next(iter(loader))["image"] == IMAGE).all()
        op.config = "rand-p1"
        assert (next(iter(loader))["image"] != IMAGE).any(axis=(1, 2, 3)).sum() > 15


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.RandAugment("rnd-m9"), "starts with 'rnd'"),
        (lambda: T.RandAugment("rand-m9-w0"), "part 'w0'.*m, n, p"),
        (lambda: T.RandAugment("rand-m9.5"), "part 'm9.5'.*whole number"),
        (lambda: T.RandAugment("rand-mstd"), "part 'mstd'"),
        (lambda: T.RandAugment("rand-m9-"), "part ''"),
        (lambda: T.RandAugment("rand-p2"), "part 'p2'.*0 to 1"),
        (lambda: T.RandAugment("rand-m9-m5"), "part 'm5'.*second time"),
        (lambda: T.RandAugment("rand-tall"), "part 'tall'.*'weights'"),
        (lambda: T.RandAugment("rand-n15-t3aw"), "part 'n15'.*14 changes"),
        (lambda: T.RandAugment(config=9), "must be a string"),
        (lambda: T.RandAugment(2, config="rand"), "leave out num_ops=2"),
        (lambda: T.RandAugment("rand", 9), "leave out magnitude=9"),
        (lambda: T.RandAugment("rand", interpolation="lanczos"), "'random', not 'lanczos'"),
        (lambda: T.AutoAugment("mnist"), "policy must be one of"),
        (lambda: T.AutoAugment(config="v1"), "starts with 'v1'"),
        (lambda: T.AutoAugment(config="v0-m9"), "part 'm9'"),
        (lambda: T.AutoAugment("imagenet", config="v0"), "leave out policy"),
        (lambda: T.AugMix(11), "severity"),
        (lambda: T.AugMix(alpha=0), "alpha"),
        (lambda: T.AugMix(mixture_width=0), "mixture_width"),
        (lambda: T.AugMix("augmix-w0"), "part 'w0'"),
        (lambda: T.AugMix("augmix", alpha=1.0), "leave out alpha"),
        (lambda: T.AugMix("augmix", all_ops=False), "leave out all_ops"),
        (lambda: augmented([IMAGE * np.uint16(257)], [T.RandAugment("rand")]), "uint16"),
        (lambda: augmented([IMAGE], [T.Convert("float32"), T.AugMix()]), "before Normalize"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(fio.UsageError, match=message):
        make()


def test_augmix_refuses_targets_unless_told_to_leave_them():
    sample, kinds = {"image": IMAGE, "mask": IMAGE[..., 0]}, {"image": F.Image(), "mask": F.Mask()}
    with pytest.raises(fio.UsageError, match=r"AugMix.*'mask' cannot follow"):
        transformed([sample], [T.AugMix()], kinds)
    batch = transformed([sample], [T.AugMix(on="image")], kinds)
    assert np.array_equal(batch["mask"][0], sample["mask"])


@pytest.mark.parametrize(
    "make",
    [
        lambda count: T.RandAugment(f"rand-n{count}"),
        lambda count: T.AugMix(f"augmix-w{count}"),
        lambda count: T.AugMix(f"augmix-d{count}"),
        lambda count: T.AugMix(mixture_width=count),
        lambda count: T.AugMix(chain_depth=count),
        lambda count: T.RandomErasing(max_count=count),
    ],
)
def test_repeats_are_limited(make):
    assert transformed([photo(8, 8)], [make(32)])["image"][0].shape == (8, 8, 3)
    with pytest.raises(fio.UsageError, match=r"(to|at most) 32"):
        make(33)
