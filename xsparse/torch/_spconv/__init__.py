"""What ``import spconv`` gives: subclasses of our modules, which behave as spconv 2.3 does.

`names` arranges them as spconv's modules. ``shadowing/`` and ``fallback/`` go on the path.
"""
