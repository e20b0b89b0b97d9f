"""What ``import MinkowskiEngine`` gives: the names and conventions of 0.5.4. `names` lists them."""
