"""Fitted models that several files share. Tests must not change them."""

import functools

import pytest

from tests.training.crops import GRADED, fitted, make_crops, tiny_recipe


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
