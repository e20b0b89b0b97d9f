"""Random programs of calls, views and writes, run on a device and against NumPy and SciPy."""
