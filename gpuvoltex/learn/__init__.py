"""Classifiers, novelty detection, evaluation and model files."""
