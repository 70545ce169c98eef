"""Failures that come with a sentence for the user."""


class TrainingError(Exception):
    """The message says what went wrong and what to do."""


class WeightsUnavailableError(TrainingError):
    """The pretrained weights are neither on this computer nor downloadable."""
