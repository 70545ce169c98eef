"""Fields as other labs would have made them: another lamp, stain, focus, camera or objective.

These share no code with the variations that a model trains on, so they can show whether it travels.
"""

import csv
from pathlib import Path

import cv2
import numpy as np


def _to_pixels(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def _white_of(pixels):
    return np.percentile(pixels[::4, ::4].reshape(-1, 3), 97, axis=0)


def _lamp(gains, gamma=1.0):
    return lambda pixels: _to_pixels(255 * (pixels / 255) ** gamma * gains)


def _stain(mixing):
    def restain(pixels):
        white = _white_of(pixels)
        density = np.log(white / np.maximum(pixels, 1))
        return _to_pixels(white * np.exp(-density @ np.array(mixing)))

    return restain


def _turned_hue(degrees):
    def turn(pixels):
        hsv = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0] + degrees) % 360
        return _to_pixels(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))

    return turn


def _soft_and_compressed(pixels):
    blurred = cv2.GaussianBlur(pixels, (0, 0), 1.6)
    _, encoded = cv2.imencode(".jpg", blurred, [cv2.IMWRITE_JPEG_QUALITY, 40])
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)


def _magnified(zoom):
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return lambda pixels: cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method)


# Each takes and gives RGB pixels.
LABS = {
    "unaltered": lambda pixels: pixels,
    "blue lamp": _lamp([0.78, 0.9, 1.05]),
    "dim lamp": _lamp([0.68, 0.66, 0.6], gamma=1.15),
    "pale stain": _stain(np.eye(3) * 0.65),
    "deep stain": _stain(np.eye(3) * 1.35),
    "teal stain": _stain([[1.15, 0.0, 0.0], [0.25, 0.6, 0.1], [0.0, 0.1, 0.7]]),
    "turned hue": _turned_hue(30),
    "soft focus": _soft_and_compressed,
    "twice as large": _magnified(2.0),
    "0.6 times as large": _magnified(0.6),
}


def write_lab(name, images, rows, folder: Path):
    """The lab's pictures of these images, and a cell table. `rows` have `image`, `x`, `y` and `label`."""
    (folder / "images").mkdir(parents=True)
    zooms = {}
    for path in images:
        pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        altered = LABS[name](pixels)
        zooms[path.name] = altered.shape[1] / pixels.shape[1]
        cv2.imwrite(str(folder / "images" / path.name), altered[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])
    with (folder / "cells.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "x", "y", "label"])
        for row in rows:
            if zoom := zooms.get(row["image"]):
                writer.writerow([row["image"], float(row["x"]) * zoom, float(row["y"]) * zoom, row["label"]])
