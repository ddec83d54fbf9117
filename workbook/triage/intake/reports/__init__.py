"""Bug reports as text: their code, and the releases that they name. Nothing in one is run."""
