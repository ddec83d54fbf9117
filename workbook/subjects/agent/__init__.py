"""What runs inside subjects: the standard library alone, on Python 3.6 and later."""
