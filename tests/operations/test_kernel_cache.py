"""The cache of compiled kernels, which the ranks of a job fill and read at the same time."""

from loading import run_python

MIX = """
    import numpy as np, pyfastio as fio, fastio_transforms as T
    samples = [{"image": np.full((2, 2, 3), 200 * i, np.uint8), "label": i} for i in range(2)]
    for before in ([], [T.Normalize(0, 1)]):
        pipeline = [*before, T.MixUp(alpha=50, num_classes=2)]
        print(fio.Loader(samples, 2, pipeline=pipeline, seed=1).peek()["image"].tolist())
"""


def test_code_that_was_filed_under_other_types_is_compiled_anew(tmp_path):
    def saved():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    uncached = run_python(MIX, NUMBA_CACHE_DIR=str(tmp_path))
    # What two processes leave if both take the first free file name.
    spoilt, sound = saved()
    spoilt.write_bytes(sound.read_bytes())
    before = saved()
    assert run_python(MIX, NUMBA_CACHE_DIR=str(tmp_path)) == uncached
    assert [path for path, time in saved().items() if time != before[path]] == [spoilt]


def test_cached_kernels_run_without_importing_the_compiler():
    code = MIX + "\n    import sys; print('numba.np.linalg' in sys.modules)"
    first, cached = (run_python(code).splitlines() for _ in range(2))
    assert cached == [*first[:-1], "False"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    code = """
        import numpy as np, pyfastio as fio, fastio_transforms as T
        samples = [{"image": np.ones((4, 4, 3), np.uint8)}]
        print(fio.Loader(samples, 1, pipeline=[T.Cutout(2)]).peek()["image"].sum())
    """
    (tmp_path / "file").touch()
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path / "file" / "x"), **only_there) == "36"
