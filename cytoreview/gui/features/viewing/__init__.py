"""Adjusting the display, and saving or copying what it shows."""
