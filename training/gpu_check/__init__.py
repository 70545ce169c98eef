"""Tries everything that CytoReview does on a graphics card, with generated cells. It needs no Qt and no network."""
