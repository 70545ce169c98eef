"""Crops per second of the `paper` preset's trainer, beside a plain fp32 loop with a DataLoader.

    python tests/benchmarks/trainer_speed.py [WIDTH] [CELLS]

It runs on CUDA when that is there, and needs only `training`.
"""

import sys

from training.gpu_check.cells import generated_cells
from training.gpu_check.speed import crops_per_second
from training.hardware import choose_hardware
from training.recipe import make_recipe


def main(width=0.125, cells=512):
    hardware = choose_hardware()
    recipe = make_recipe("paper", width=float(width), epochs=1, loss="ce")
    plain, ours = crops_per_second(recipe, generated_cells(int(cells), recipe.input_size), hardware.device)
    print(f"{hardware.description}, width {width}: plain {plain:.0f}, ours {ours:.0f} crops a second")
    print(f"ours over plain: {ours / plain:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
