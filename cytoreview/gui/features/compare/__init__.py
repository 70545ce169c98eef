"""Cells, fields and specimens side by side."""
