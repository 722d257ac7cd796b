"""The cache of compiled kernels, which the ranks of a job fill and read at the same time."""

from concurrent.futures import ThreadPoolExecutor

from loading import run_python

MIX = """
    import numpy as np, pyfastio as fio, fastio_transforms as T
    samples = [{"image": np.full((2, 2, 3), 200 * i, np.uint8), "label": i} for i in range(2)]
    for before in ([], [T.Normalize(0, 1)]):
        pipeline = [*before, T.MixUp(alpha=50, num_classes=2)]
        print(fio.Loader(samples, 2, pipeline=pipeline, seed=1).peek()["image"].tolist())
"""


def saved(cache, ending="nbc"):
    return {path: path.stat().st_mtime_ns for path in sorted(cache.rglob(f"*.{ending}"))}


def test_racing_ranks_fill_one_cache_in_which_no_two_types_or_cpus_share_a_name(tmp_path):
    def run(variables):
        return run_python(MIX, NUMBA_CACHE_DIR=str(tmp_path), **variables)

    ranks = [{}, {}, {"NUMBA_CPU_NAME": "generic"}]
    with ThreadPoolExecutor() as pool:
        (printed,) = set(pool.map(run, ranks))
    # Two types on two CPUs. With one file to an index, no writer can take another's file name.
    before = saved(tmp_path)
    assert len(before) == len(saved(tmp_path, "nbi")) == 4
    assert [run(variables) for variables in ranks[1:]] == [printed] * 2
    assert saved(tmp_path) == before


def test_damaged_files_are_written_anew(tmp_path):
    def rewritten():
        before = saved(tmp_path)
        assert run_python(MIX, NUMBA_CACHE_DIR=str(tmp_path)) == uncached
        return [path for path, time in saved(tmp_path).items() if time != before[path]]

    uncached = run_python(MIX, NUMBA_CACHE_DIR=str(tmp_path))
    first, second = saved(tmp_path)
    first.write_bytes(second.read_bytes())
    assert rewritten() == [first]
    first.write_bytes(first.read_bytes()[:1000])
    _, second_index = saved(tmp_path, "nbi")
    second_index.write_bytes(b"")
    assert rewritten() == [first, second]
    assert rewritten() == []


def test_a_chained_kernel_is_loaded_and_never_taken_for_another(tmp_path):
    code = """
        import numpy as np, pyfastio as fio, fastio_transforms as T
        samples = [{"image": np.ones((4, 4, 3), np.uint8)}]
        print(fio.Loader(samples, 1, pipeline=[T.Cutout(2), T.Pad(1, 1)]).peek()["image"].sum())
    """
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "96"
    first, second = saved(tmp_path)
    first.write_bytes(second.read_bytes())
    before = saved(tmp_path)
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "96"
    assert [path for path, time in saved(tmp_path).items() if time != before[path]] == [first]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    code = """
        import numpy as np, pyfastio as fio, fastio_transforms as T
        samples = [{"image": np.ones((4, 4, 3), np.uint8)}]
        print(fio.Loader(samples, 1, pipeline=[T.Cutout(2)]).peek()["image"].sum())
    """
    (tmp_path / "file").touch()
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path / "file" / "x"), **only_there) == "36"
