"""Testing the GPU stage, on a GPU or on a stand-in for one."""

_PATHS = [
    "tests/gpu",
    "tests/device",
    "tests/loader/test_devices.py",
    "tests/ffcv_layer/test_ffcv.py",
]
# pytest's options for running the CUDA tests alone. Any paths that follow them replace these.
CUDA_TESTS = ["-p", "gpu.selection", "--override-ini", f"testpaths={' '.join(_PATHS)}"]
