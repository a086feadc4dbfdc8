"""The CPU backend: NumPy arrays, and hot loops compiled by Numba."""
