"""Extracting a table from many volumes: reading ahead, checkpoints, clusters and table files."""
