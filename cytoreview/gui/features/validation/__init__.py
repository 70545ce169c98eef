"""Validating a model on whole cases, and locking it."""
