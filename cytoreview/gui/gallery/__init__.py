"""The gallery of cell crops."""
