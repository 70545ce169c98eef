"""Readers, their agreement, and merging their copies."""
