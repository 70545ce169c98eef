"""Trains a model on the outcomes of whole cases."""
