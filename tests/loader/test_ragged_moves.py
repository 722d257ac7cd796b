"""A Ragged's buffer, and its moves with the rest of a batch. "meta" stands in for a GPU."""

import pickle
import warnings

import numpy as np
import pytest

import pyfastio as fio

torch = pytest.importorskip("torch")
F = fio.fields


def loader(output):
    samples = [
        {
            "image": np.zeros((4, 4, 3), "uint8"),
            "boxes": np.arange(4 * count).reshape(count, 4),
            "audio": np.full(3 + count, 0.5, "float32"),
        }
        for count in (2, 0, 1)
    ]
    kinds = {"image": F.Image, "boxes": F.Boxes, "audio": F.Audio}
    return fio.Loader(fio.open(samples, fields=kinds), 3, output=output, threads=0)


def devices(batch):
    tensors = [batch["image"], batch["boxes"][0], batch["audio"].values, *batch["audio"].padded()]
    return {tensor.device.type for tensor in tensors}


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_values_and_offsets_lay_out_the_samples(output):
    boxes = loader(output).peek()["boxes"]
    assert boxes.values.tolist() == [*range(8), *range(4)]
    assert boxes.offsets.tolist() == [0, 8, 8, 12]
    boxes.offsets[2] = 0
    boxes.values[8] = 9
    assert boxes[2].tolist() == [[9, 1, 2, 3]]


@pytest.mark.parametrize(
    ("output", "args", "kwargs"),
    [
        ("torch", (torch.float16,), {}),
        ("torch", ("cpu", torch.float16), {"non_blocking": True}),
        ("torch", (torch.zeros(1).half(),), {}),
        ("numpy", ("float16",), {}),
        ("numpy", (np.float16,), {}),
        ("numpy", (np.dtype("float16"),), {}),
        ("numpy", (torch.device("cpu"), torch.float16), {"non_blocking": True}),
        ("numpy", (), {"dtype": torch.float16}),
    ],
)
def test_a_move_to_a_dtype_leaves_the_original_alone(output, args, kwargs):
    boxes = loader(output).peek()["boxes"]
    moved = pickle.loads(pickle.dumps(boxes.to(*args, **kwargs)))
    assert str(moved.dtype).endswith("float16") and str(boxes.dtype).endswith("float32")
    assert type(moved.values) is type(boxes.values)
    assert [each.tolist() for each in moved] == [each.tolist() for each in boxes]


def test_accelerate_sends_boxes_and_audio_with_the_images():
    send_to_device = pytest.importorskip("accelerate.utils").send_to_device
    batch = loader("torch").peek()
    assert devices(send_to_device(batch, "meta", non_blocking=True)) == {"meta"}
    assert devices(batch) == {"cpu"}


def test_a_lightning_trainer_moves_boxes_and_audio_with_the_images():
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def transfer_batch_to_device(self, batch, device, dataloader_idx):
            return super().transfer_batch_to_device(batch, torch.device("meta"), dataloader_idx)

        def predict_step(self, batch):
            self.seen = devices(batch)

    options = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    with warnings.catch_warnings(action="ignore"):  # Lightning's own advice
        trainer = lightning.Trainer(accelerator="cpu", **options)
        trainer.predict(model := Model(), loader("torch"), return_predictions=False)
    assert model.seen == {"meta"}


def test_a_numpy_batch_stays_on_the_host_as_a_whole():
    move = pytest.importorskip("lightning.pytorch.utilities").move_data_to_device
    assert isinstance(move(loader("numpy").peek(), "cpu")["boxes"][0], np.ndarray)
    with pytest.warns(UserWarning, match="output='torch'"):
        moved = move(loader("numpy").peek(), "meta")
    assert isinstance(moved["image"], np.ndarray) and isinstance(moved["boxes"][0], np.ndarray)
