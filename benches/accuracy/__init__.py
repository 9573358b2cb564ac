"""Accuracy on labelled sets."""
