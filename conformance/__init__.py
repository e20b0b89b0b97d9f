"""Device-agnostic tests: one body each, run on every backend.

The wheel holds this folder under another name, for ``xsparse check``, so its imports are relative.
Only the ``test_*`` modules, their helpers and the two plugins may need pytest or SciPy.
"""
