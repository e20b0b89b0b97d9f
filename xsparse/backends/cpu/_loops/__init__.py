"""The compiled version of each primitive. A file holds its loops and the code that plans them."""
