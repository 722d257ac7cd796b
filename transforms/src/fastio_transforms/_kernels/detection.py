"""The kernels of SSD's pipeline: choosing a crop, twisting colours and matching anchors."""

from typing import Any

import numpy as np
from numpy import float32, uint64

from .compile import helper, kernel
from .links import Sheet, chained

_TILE = 512  # pixels; its planes stay in the first-level cache


@helper
def _uniform(key: Any, draw: int) -> Any:
    """`Draws.uniform`, for a search that cannot tell how many draws it will need."""
    bits = uint64(draw + 1) * uint64(0x9E3779B97F4A7C15) + key
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> uint64(31))) >> uint64(11)) * 2.0**-53


@helper
def _suits(boxes: np.ndarray, window: Any, threshold: float, rule: Any, keep: np.ndarray) -> bool:
    """Whether the window meets the threshold and keeps a box. Marks the boxes that it keeps."""
    left, top, right, bottom = window
    lowest, highest, kept = np.inf, 0.0, False
    for i in range(len(boxes)):
        x1, y1, x2, y2 = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        shared = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        area = (x2 - x1) * (y2 - y1)
        whole = area if rule.by_overlap else area + (right - left) * (bottom - top) - shared
        score = shared / whole if shared > 0 else 0.0
        if rule.least_covered < 0:
            inside = left <= (x1 + x2) / 2 < right and top <= (y1 + y2) / 2 < bottom
        else:
            inside = shared >= rule.least_covered * area
        keep[i] = inside and shared > 0
        kept |= keep[i]
        lowest = min(lowest, score)
        if keep[i] or not rule.as_torchvision:
            highest = max(highest, score)
        if rule.every_box and lowest < threshold:
            return False
    if not len(boxes):
        return not rule.as_torchvision
    return kept and highest >= threshold


@helper
def _search(
    boxes: Any, height: int, width: int, key: Any, options: Any, rule: Any, keep: Any
) -> Any:
    spread = rule.largest - rule.smallest
    pixel_shape = width / height if rule.as_torchvision else 1.0
    for turn in range(rule.rounds):
        draw = turn * (1 + 4 * rule.attempts)
        threshold = options[int(_uniform(key, draw) * len(options))]
        if np.isnan(threshold):
            break
        for first in range(draw + 1, draw + 1 + 4 * rule.attempts, 4):
            w = rule.smallest + _uniform(key, first) * spread
            h = rule.smallest + _uniform(key, first + 1) * spread
            ratio = w / h * pixel_shape
            if rule.narrowest == rule.widest:  # which no draw would ever meet
                stretch = rule.widest / ratio
                w, h = (w, h / stretch) if w * pixel_shape > h else (w * stretch, h)
            elif not rule.narrowest <= ratio <= rule.widest:
                continue
            x, y = _uniform(key, first + 2) * (1 - w), _uniform(key, first + 3) * (1 - h)
            left, right = np.floor(x * width + 0.5), np.floor((x + w) * width + 0.5)
            top, bottom = np.floor(y * height + 0.5), np.floor((y + h) * height + 0.5)
            fits = 0 <= left < right <= width and 0 <= top < bottom <= height
            if fits and _suits(boxes, (left, top, right, bottom), threshold, rule, keep):
                return int(top), int(left), int(bottom - top), int(right - left)
    for i in range(len(keep)):
        keep[i] = True
    return 0, 0, height, width


@kernel
def choose_crops(
    boxes: Any, counts: Any, keys: Any, options: Any, rule: Any, crops: Any, keep: Any
) -> None:
    """`crops` comes with each whole picture's top, left, height and width. NaN is "no crop"."""
    start = 0
    for row in range(len(counts)):
        stop = start + counts[row]
        height, width, own = crops[2, row], crops[3, row], keep[start:stop]
        found = _search(boxes[start:stop], height, width, keys[row], options, rule, own)
        for side in range(4):
            crops[side, row] = found[side]
        start = stop


@chained
def twist(pixels: Any, out: Any, sheet: Sheet, matrices: Any, top: Any) -> None:
    """RGB pixels through 3x4 matrices, in turn. `top` holds 0 for floats out."""
    planes = np.empty((3, _TILE), float32)
    red, green, blue = planes[0], planes[1], planes[2]
    zero, half, limit, count = float32(0), float32(0.5), top[0], sheet.height * sheet.width
    for first in range(0, count, _TILE):
        size = min(_TILE, count - first)
        source, dest = pixels[3 * first :], out[3 * first :]
        for i in range(size):
            red[i], green[i], blue[i] = source[3 * i], source[3 * i + 1], source[3 * i + 2]
        for stage in range(0, len(matrices), 12):
            m = matrices[stage:]
            rr, rg, rb, r0 = m[0], m[1], m[2], m[3]
            gr, gg, gb, g0 = m[4], m[5], m[6], m[7]
            br, bg, bb, b0 = m[8], m[9], m[10], m[11]
            for i in range(size):
                r, g, b = red[i], green[i], blue[i]
                red[i] = rr * r + rg * g + rb * b + r0
                green[i] = gr * r + gg * g + gb * b + g0
                blue[i] = br * r + bg * g + bb * b + b0
        if limit:
            for i in range(size):
                dest[3 * i] = np.int32(min(max(zero, red[i]), limit) + half)
                dest[3 * i + 1] = np.int32(min(max(zero, green[i]), limit) + half)
                dest[3 * i + 2] = np.int32(min(max(zero, blue[i]), limit) + half)
        else:
            for i in range(size):
                dest[3 * i], dest[3 * i + 1], dest[3 * i + 2] = red[i], green[i], blue[i]


@kernel
def match_anchors(boxes: Any, counts: Any, anchors: Any, criteria: Any, matches: Any) -> None:
    """For each row and anchor, the place of its match among the row's boxes, or -1.

    `anchors` is (4, A). Ties are common, so this keeps to DALI's float32 arithmetic and its
    preference for the last.
    """
    left, top, right, bottom = anchors[0], anchors[1], anchors[2], anchors[3]
    scores, best = np.empty(len(left), float32), np.empty(len(left), float32)
    ranks, zero, start = scores.view(np.int32), float32(0), 0
    for row in range(len(counts)):
        match = matches[row]
        for a in range(len(match)):
            best[a], match[a] = zero, -1
        for box in range(start, start + counts[row]):
            x1, y1, x2, y2 = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
            area = (x2 - x1) * (y2 - y1)
            for a in range(len(match)):
                across = max(min(x2, right[a]) - max(x1, left[a]), zero)
                shared = across * max(min(y2, bottom[a]) - max(y1, top[a]), zero)
                own = (right[a] - left[a]) * (bottom[a] - top[a])
                score = shared / (area + own - shared)
                scores[a] = score if shared > zero else zero
            # Floats from 0 up sort as their bits do, and a maximum of integers is vectorised.
            highest = np.int32(0)
            for a in range(len(match)):
                highest = max(highest, ranks[a])
            claimed = len(match) - 1
            while claimed and ranks[claimed] != highest:
                claimed -= 1
            scores[claimed] = 2
            for a in range(len(match)):
                better = (scores[a] >= best[a]) & (scores[a] > criteria)
                best[a] = scores[a] if better else best[a]
                match[a] = np.int32(box - start) if better else match[a]
        start += counts[row]
