"""Volumes, regions, constants and the tables that both backends read."""
