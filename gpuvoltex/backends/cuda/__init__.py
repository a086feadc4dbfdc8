"""The GPU backend: CuPy arrays, and the kernels of kernels/*.cu."""
