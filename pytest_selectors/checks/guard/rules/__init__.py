"""The guard's rules. `every.py` lists them."""
