"""fio.Subset, and any nesting of it with fio.Concat, against Python's own lists."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio
from combining import class_source, row_packs
from loading import Computed
from stored import Rows, check_epoch

COUNTS = [1, 5, 9, 4]


@pytest.fixture(scope="module")
def leaves(tmp_path_factory):
    """Packs and a Python dataset, each with the `id` of its samples."""
    packs = row_packs(tmp_path_factory.mktemp("packs"), COUNTS)
    sources = [*map(fio.open, packs), fio.open(Rows(3, first=sum(COUNTS)))]
    return [(source, source.column("id").tolist()) for source in sources]


def draw_tree(draw, leaves, depth):
    """A source, with its samples' `id` and their places in the outermost Concat's sources."""
    sort = draw(st.sampled_from(["concat", "range", "list", "mask"] if depth else ["leaf"]))
    if sort == "leaf":
        source, ids = draw(st.sampled_from(leaves))
        return source, [(each, None) for each in ids]
    if sort == "concat":
        parts = [draw_tree(draw, leaves, depth - 1) for _ in range(draw(st.integers(1, 3)))]
        parts += parts[: draw(st.integers(0, 2))]
        rows = [(each, place) for place, (_, own) in enumerate(parts) for each, _ in own]
        return fio.Concat([source for source, _ in parts]), rows
    source, rows = draw_tree(draw, leaves, depth - 1)
    ids = st.integers(0, len(rows) - 1)
    if sort == "range":
        first, last, step = draw(ids), draw(ids), draw(st.integers(1, 4))
        chosen = range(first, last + 1, step) if first <= last else range(first, last - 1, -step)
    else:
        chosen = draw(st.lists(ids, min_size=1, max_size=12))
    if sort == "mask":
        mask = np.isin(np.arange(len(rows)), chosen)
        return fio.Subset(source, mask), [row for row, kept in zip(rows, mask, strict=True) if kept]
    return fio.Subset(source, chosen), [rows[index] for index in chosen]


@given(st.data(), st.integers(1, 4), st.sampled_from([None, 3000]))
def test_any_nesting_gives_what_lists_would(leaves, data, depth, read_ahead):
    source, rows = draw_tree(data.draw, leaves, depth)
    ids, places = map(list, zip(*rows, strict=True))
    assert (len(source), source.column("id").tolist()) == (len(ids), ids)
    assert source[-1]["id"] == ids[-1]
    if places[0] is None:
        with pytest.raises(fio.UsageError, match="no field '__source__'"):
            source.column("__source__")
    else:
        assert source.column("__source__").tolist() == places
    options = {"read_ahead": read_ahead} if min(ids) < sum(COUNTS) else {}
    with fio.Loader(source, 5, threads=1, **options) as loader:
        assert check_epoch(loader, Rows(0)) == ids


def test_a_mask_from_a_column_keeps_classes_and_names(tmp_path):
    source = fio.open(class_source("pack", tmp_path, ["a", "b", "c"]))
    some = fio.Subset(source, source.column("label") == 1)
    fio.pack(some, tmp_path / "b.fio")
    for each in (some, fio.open(tmp_path / "b.fio")):
        assert (each.classes, each.column("label").tolist()) == (["a", "b", "c"], [1] * 3)
        assert each.column("__name__").tolist() == [f"b/0-{n}.jpg" for n in range(3)]


def test_ids_may_be_anything_that_lists_them(leaves):
    source, (first, *_) = leaves[2]
    mask = [index in (1, 4, 8) for index in range(9)]
    for ids in [(1, 4, 8), iter([1, 4, 8]), np.array([1, 4, 8], np.uint8), mask]:
        assert fio.Subset(source, ids).column("id").tolist() == [first + 1, first + 4, first + 8]


def test_ids_may_be_tensors(leaves):
    torch = pytest.importorskip("torch")
    source, ids = leaves[2]
    assert fio.Subset(source, torch.tensor([7, 0, 1]))[0]["id"] == ids[7]
    assert fio.Subset(source, torch.arange(9) > 6).column("id").tolist() == ids[7:]


def test_it_keeps_its_own_copy_of_the_ids(leaves):
    source, expected = leaves[2]
    some = fio.Subset(fio.Concat([leaves[0][0], source]), ids := np.array([3, 0, 4]))
    ids[:] = 0
    assert (some[0]["id"], some.column("__source__").tolist()) == (expected[2], [1, 0, 1])


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([0, 9], "holds 9, but those of .*rows-2.fio are 0 to 8"),
        ([-1], "holds -1"),
        (range(3, 10**30), "holds 9{30}"),
        (np.array([2**63], np.uint64), "holds 9223372036854775808"),
        ([], "none of the 9 samples"),
        (range(0), "none of the 9 samples"),
        ([False] * 9, "none of the 9 samples"),
        ([True] * 8, "mask has 8 entries, but .*rows-2.fio has 9"),
        ([0.0, 1.0], "not float64"),
        ([[0, 1]], r"shape \(1, 2\)"),
        ([[0], [1, 2]], "sample ids or a boolean mask"),
        ({1, 2}, "set lacks"),
        (3, "sample ids or a boolean mask"),
        (slice(3), "sample ids or a boolean mask"),
        ("12", "sample ids or a boolean mask"),
    ],
)
def test_bad_ids_are_refused(leaves, ids, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Subset(leaves[2][0], ids)


def test_it_closes_only_a_source_that_it_opened(tmp_path):
    (path,) = row_packs(tmp_path, [4])
    with fio.Subset(source := fio.open(path), [1]), fio.Subset(path, [2]) as own:
        assert own[0]["id"] == 2
    assert source[1]["id"] == 1
    with pytest.raises(fio.UsageError, match="closed"):
        own[0]


@pytest.mark.parametrize("ids", [range(3, 1200, 2), range(1199, 0, -3), np.arange(1100) ** 1.01])
def test_blocks_follow_the_row_groups_of_a_parquet_member(ids, tmp_path):
    """Each lane goes through a row group before it starts on another."""
    pq = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
    import pyarrow as pa

    ids = ids if isinstance(ids, range) else ids.astype(int)
    rng = np.random.default_rng(0)
    table = pa.table({"group": np.arange(1000) // 10, "blob": [rng.bytes(9) for _ in range(1000)]})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=10)
    fio.pack([{"group": -1, "blob": b""}] * 200, tmp_path / "a.fio")
    some = fio.Subset(fio.Concat([tmp_path / "a.fio", tmp_path / "a.parquet"]), ids)
    loader = fio.Loader(some, len(some), shuffle="blocks", fields=["group", "__index__"])
    batch, lanes = loader.peek(), loader.state_dict()["order"]["blocks"][1]
    assert sorted(batch["__index__"]) == list(range(len(some)))
    visits = sum(np.count_nonzero(np.diff(batch["group"][n::lanes])) + 1 for n in range(lanes))
    assert visits <= len(set(batch["group"])) + lanes


def test_a_column_of_zeros_and_ones_is_not_taken_for_ids():
    source = fio.open([{"keep": number % 2} for number in range(10)])
    flags = source.column("keep")
    for ids in (flags, ~flags, flags.astype(np.uint8), flags * 0):
        with pytest.raises(fio.UsageError, match="may be meant as a mask"):
            fio.Subset(source, ids)
    assert len(fio.Subset(source, flags == 1)) == 5 and len(fio.Subset(source, flags[1:])) == 9
    with pytest.warns(UserWarning, match="meant as a mask.*taken as ids"):
        assert len(fio.Subset([{"x": 1}] * 3, [0, 1, 1])) == 3


def test_classes_are_found_behind_torchs_subset_of_a_python_dataset():
    data = pytest.importorskip("torch").utils.data

    def split(*classes):
        dataset = Computed(2, lambda index: {"label": index})
        dataset.classes = list(classes)
        return data.Subset(data.Subset(dataset, [0, 1]), [0, 1])

    joined = fio.Concat([split("cat", "dog"), split("ant", "cat")])
    assert [joined.classes[label] for label in joined.column("label")] == "cat dog ant cat".split()
