"""`fio.apply`."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from .._base import arguments
from .._base.doubts import warn
from .._base.errors import UsageError
from .._data.fields import Audio, is_field_name
from .._device.devices import choose_device
from .._device.modes import outside_callers_modes
from .._engine.device.placement import place
from .._engine.device.stage import DeviceStage
from .._engine.form import Form
from .._engine.recipe import BatchBuilder, Recipe
from .._media.arrays import as_array
from .._order.schedule import BatchSpec
from .._pipeline.op import Op
from .._pipeline.steps import doubts_of
from .._pipeline.user_step import RECHECKING_KINDS, KindsChangedError
from .one_sample import OneSample, is_lone
from .prepared import ONLY_SAMPLE, Operations, Prepared

_BATCH = BatchSpec(epoch=0, first=0, stride=1, valid_rows=1, rows=1)
_SOUND_ADVICE = (
    ". For fio.apply, declare the sound, as in fields={'audio': "
    "fio.fields.Audio(sample_rate=16_000, resample=True, remix=True)}"
)


def _prepared(operations: Operations, source: OneSample, seed: int, anew: bool = False) -> Prepared:
    try:
        return operations.prepared_for(source, seed, anew)
    except UsageError as error:
        guessed = (kind for n, kind in source.fields.items() if n not in source._declared_fields)
        if any(isinstance(kind, Audio) for kind in guessed):
            raise UsageError(f"{error}{_SOUND_ADVICE}") from error.__cause__
        raise


def _batch_of_one(prepared: Prepared, source: OneSample, seed: int, output: str) -> dict[str, Any]:
    pipeline, device, runs_user_code, _ = prepared
    host = choose_device(output, None)
    form, placement = Form(pipeline.outputs, host is not None, False), place(pipeline, device, ())
    recipe = Recipe(
        source=source,
        order=ONLY_SAMPLE,
        pipeline=placement.host,
        seed=seed,
        names=list(pipeline.outputs),
        ragged=(),
        approximate=False,
        fuse=True,
        replace=False,
        user_steps=runs_user_code,
        unfinished=device is not None,
    )
    builder = BatchBuilder(recipe, _BATCH, np.empty)
    with outside_callers_modes() if runs_user_code else nullcontext():
        builder.run(0, 1)
        values = builder.finish().values
    if device is None:
        return form.converted(values, host)
    values = device.receive(
        DeviceStage(device, placement.device, None).send(recipe, _BATCH, values)
    )
    if host:
        return values
    return {n: v if isinstance(v, list) else [as_array(v[0])] for n, v in values.items()}


def _one_result(prepared: Prepared, source: OneSample, seed: int, output: str) -> dict[str, Any]:
    outer = RECHECKING_KINDS.set(not prepared.is_new)
    try:
        batch = _batch_of_one(prepared, source, seed, output)
    finally:
        RECHECKING_KINDS.reset(outer)
    for doubt in doubts_of(prepared.pipeline.steps).values():
        warn(doubt)
    return {name: rows[0] for name, rows in batch.items()}


def apply(
    pipeline: Iterable[Op],
    sample: Any,
    *,
    fields: Mapping[str, Any] | None = None,
    seed: int = 0,
    output: str = "numpy",
) -> Any:
    """Run a pipeline on one image, sound or sample, and return what a loader would give for it.

    A dict gives a dict, with no batch axis. A lone value gives one array, or a dict if the pipeline
    makes other fields, as `T.Views` does. The work is done on the calling thread, and many threads
    may call it at once. A bad file is a `fio.DataError` (docs/guide.md#serving).

    Args:
        pipeline: A list of operations. Keep it between calls, so that it is checked only once. The
            steps after a `T.ToDevice()` run on the CPU.
        sample: A path, a file's bytes, an open binary file, a Pillow image or an `(H, W, C)` array,
            which is the field `"image"`; a sound, which is `"audio"`; or a dict such as
            `source[i]`. Files and Pillow images are converted as in `fio.ImageFolder`.
        fields: Kinds from `fio.fields` for any of the values, by name, such as `source.fields`.
            Boxes, masks and keypoints must be declared to move with their image. A lone value
            takes the only image, mask or sound among them.
        seed: It settles the operations' draws, which are those of a loader's first sample.
        output: `"numpy"` gives arrays, and `"torch"` tensors.

    Example:
        evaluate = [T.Resize(256), T.CenterCrop(224), T.Normalize(0.45, 0.225)]
        photo = fio.open("photos/val")[0]["image"]
        assert fio.apply(evaluate, photo).shape == (3, 224, 224)
    """
    seed = arguments.integer("seed", seed)
    output = arguments.choice("output", output, ("numpy", "torch"))
    if isinstance(sample, list | tuple) and any(isinstance(each, Op) for each in sample):
        raise UsageError("fio.apply takes the pipeline first, as in fio.apply(pipeline, sample)")
    operations = Operations(pipeline)
    source = OneSample(sample, fields, operations.medium)
    result = None
    with suppress(KindsChangedError):
        result = _one_result(_prepared(operations, source, seed), source, seed, output)
    if result is None:
        result = _one_result(_prepared(operations, source, seed, anew=True), source, seed, output)
    if not is_lone(sample):
        return result | {name: value for name, value in sample.items() if not is_field_name(name)}
    return result.popitem()[1] if result.keys() == source.fields.keys() else result
