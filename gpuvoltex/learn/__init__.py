"""Classifiers, regressors, novelty, habitats, segmentation, evaluation and model files."""
