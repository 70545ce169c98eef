"""Validates a model on whole cases, and writes that and the lab's quality figures out."""
