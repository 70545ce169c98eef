"""Fitted models that several files share. Tests must not change them."""

import functools

import pytest

from tests.training.crops import GRADED, fitted, make_crops, tiny_recipe
from training.cascade import fitting
from training.events import finish


@pytest.fixture(scope="session")
def resnet_weights(weights_folder):
    return weights_folder / "resnet18.a1_in1k.safetensors"


@pytest.fixture(scope="session")
def trained(resnet_weights):
    """`trained(preset, classes)` gives the crop set and its fit."""

    @functools.cache
    def once(preset, classes):
        data = make_crops(classes)
        return data, fitted(data, tiny_recipe(preset), resnet_weights)

    return lambda preset, classes=GRADED: once(preset, classes)


@pytest.fixture(scope="session")
def small_cascade(tmp_path_factory):
    """The fit of a narrow `paper` network, and the file of its cascade."""
    data, path = make_crops(GRADED, sides=(0, 0, 0, 1, 1, 1, 1, 2), cells_each=18), tmp_path_factory.mktemp("small")
    result = fitted(data, tiny_recipe("paper"))
    validation = result.results.validation
    with pytest.MonkeyPatch.context() as patch:  # timings that do not vary, and that favour a pixel stage
        patch.setattr(
            fitting,
            "time_steps",
            lambda steps, *_: {each.name: 1e-5 if each.column is None else 1e-3 for each in steps},
        )
        finish(fitting.fit_cascade(result.model, data, validation, validation.patients, 0.0)).save(path / "model")
    return result, path / "model"
