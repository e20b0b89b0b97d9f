"""What ``import spconv`` gives: our classes with spconv 2.3's conventions. `names` lists them."""
