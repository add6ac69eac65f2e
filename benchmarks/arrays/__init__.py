"""Times the array operations beside CUB, CuPy, PyTorch and NumPy. See docs/benchmarking.md."""
