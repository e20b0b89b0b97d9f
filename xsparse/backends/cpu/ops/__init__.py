"""The operations on the host, in files named as in `xsparse.ops`.

A primitive has a `plain_` version in NumPy, which is the readable statement of it and serves small
inputs. A version that declares its `work` runs compiled loops, from `MIN_WORK` up.
"""
