"""Bands of any dtype as the channels of a field, where Pillow cannot convert them."""

import numpy as np

_LUMA = np.array([19595, 38470, 7471])  # Pillow's weights, out of 65,536


def as_colours(bands: np.ndarray, colours: int, channels: int) -> np.ndarray:
    """Grey, RGB or RGBA pixels, from 1 or 3 `colours` and any alpha that follows them."""
    if bands.shape[2] == channels:
        return bands
    if channels == 1 and colours == 3:
        luma: np.ndarray = (bands[:, :, :3] * _LUMA).sum(axis=2, keepdims=True) / 65536
        return (luma if bands.dtype.kind == "f" else np.floor(luma + 0.5)).astype(bands.dtype)
    result = np.empty((*bands.shape[:2], channels), bands.dtype)
    result[:, :, :3] = bands[:, :, :colours]
    opaque = np.iinfo(bands.dtype).max if bands.dtype.kind in "iu" else 1
    result[:, :, 3:] = bands[:, :, colours : colours + 1] if bands.shape[2] > colours else opaque
    return result


def declaration(channels: int, dtype: object) -> str:
    """The kind that keeps such bands, as the user would write it."""
    settings = [f"channels={channels}"] * (channels != 3)
    settings += [f'dtype="{dtype}"'] * (str(dtype) != "uint8")
    return f"fio.fields.Image({', '.join(settings)})"
