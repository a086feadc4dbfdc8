"""Texture maps: the features of the window around each voxel."""
