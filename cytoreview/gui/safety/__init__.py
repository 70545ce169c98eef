"""Backups, restoring, checking and packing, in the window."""
