"""The steps of `why`. `why.py` lists them in order."""
