"""Finding what is to blame: an oracle, candidates and pure strategies."""
