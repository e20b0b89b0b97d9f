"""The side of ``xsparse check`` that runs in its worker processes."""
