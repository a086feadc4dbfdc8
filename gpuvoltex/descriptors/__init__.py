"""Descriptors: their settings, and their scikit-learn classes."""
