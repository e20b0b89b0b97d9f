"""The operations as launches of our kernels, in files named as in `xsparse.ops`."""
