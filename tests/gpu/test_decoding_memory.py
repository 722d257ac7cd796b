"""What decoding takes of the GPU's memory, and what it sends there."""

import gc
import time

import pytest
from decoding import assert_same_bytes, on_gpu, torch

import fastio_transforms as T
import pyfastio as fio
from jpegs import folder_and_pack, write_folder
from photos import encode, photo
from pyfastio._engine import staging
from pyfastio._engine.device.jpeg import launching
from remembering import COUNT, scanned_jpegs

pytestmark = pytest.mark.usefixtures("cuda")

STEPS = [T.RandomResizedCrop(16)]


@pytest.fixture
def small_limit(monkeypatch):
    for module in (launching, staging):
        monkeypatch.setattr(module, "WORKSPACE_LIMIT", 1 << 16)
    return 1 << 16


def test_a_batch_over_the_limit_is_decoded_in_waves(class_folder, small_limit):
    assert assert_same_bytes(class_folder, STEPS, batch_size=24) == (24, 0)
    with on_gpu(class_folder, STEPS, batch_size=24, threads=0) as loader:
        images = loader.peek()["image"]
        counts = loader.stats()["gpu_decoding"]
    assert counts["memory_bytes"] == small_limit + counts["bytes_sent"] + images.nbytes


def test_an_image_over_the_limit_is_decoded_on_the_host(tmp_path, small_limit):
    files = [encode(photo(side, side), quality=95) for side in (64, 200, 64)]
    for source in folder_and_pack(tmp_path, files):
        assert assert_same_bytes(source, [T.Resize((16, 16))]) == (2, 1)


def test_a_batch_may_have_more_images_than_a_grid_has_rows(class_folder):
    options = {"batch_size": 70_000, "indices": [0] * 70_000, "cache": "memory"}
    assert assert_same_bytes(class_folder, [T.Crop(0, 0, 1, 1)], **options) == (70_000, 0)


def test_stats_count_images_that_are_decoded_whole_for_a_later_step(class_folder, small_limit):
    with on_gpu(class_folder, [T.Cutout(2), *STEPS], batch_size=24) as loader:
        loader.peek()
    with fio.open(class_folder) as source:
        whole = sum(source[number]["image"].nbytes for number in range(24))
    assert loader.stats()["gpu_decoding"]["memory_bytes"] > small_limit + whole


def test_stats_cover_what_torch_sees_and_closing_frees_it(class_folder):
    gc.collect()
    torch.cuda.synchronize()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    with on_gpu(class_folder, STEPS, batch_size=12, threads=1) as loader:
        for _ in range(10):
            for batch in loader:
                batch["image"].cpu()
    # Beside the batch that is being decoded, there are the one held and the one given.
    batches, rounding = 2 * batch["image"].nbytes, 16 << 10
    stated = loader.stats()["gpu_decoding"]["memory_bytes"]
    assert stated / 2 < torch.cuda.max_memory_allocated() - before <= stated + batches + rounding
    del batch
    torch.cuda.synchronize()
    assert torch.cuda.memory_allocated() == before


def test_stats_count_the_bytes_that_are_sent(class_folder, standin):
    with on_gpu(class_folder, STEPS, fields="image", threads=0) as loader:
        assert len(list(loader)) == 6
    flags = 4 * 24  # The stand-in makes their zeros on the host.
    assert loader.stats()["gpu_decoding"]["bytes_sent"] == standin.bytes_uploaded - flags


def test_stats_leave_out_a_batch_that_was_only_sent_ahead(class_folder):
    def sent(threads):
        with on_gpu(class_folder, STEPS, batch_size=12, threads=threads) as loader:
            for _ in loader:
                time.sleep(0.2)  # The next epoch's first batch is then ready to be sent.
        return loader.stats()["gpu_decoding"]["bytes_sent"]

    assert sent(2) == sent(0)


@pytest.mark.usefixtures("own_checkpoints")
def test_staging_remembers_checkpoints(tmp_path):
    folder, steps = write_folder(tmp_path, scanned_jpegs()), [T.RandomResizedCrop(24)]
    with on_gpu(folder, steps, threads=0) as first:
        list(first)
        assert assert_same_bytes(folder, steps, seed=1) == (COUNT, 0)
        assert first.stats()["checkpoints"]["scans"] == COUNT
