"""The calibration view and its plots."""
