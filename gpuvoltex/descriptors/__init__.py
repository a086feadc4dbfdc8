"""Descriptors: their settings, the pipeline that runs them, and their scikit-learn form."""
