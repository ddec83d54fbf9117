"""From what people bring, a script and two sides, to the cause of their fault."""
