"""The OpenCL C 1.2 sources of clnet, read with ``importlib.resources``."""
