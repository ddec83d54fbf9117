"""workbook beside its peers. Run with `make bench`, on a machine with nothing else to do."""
