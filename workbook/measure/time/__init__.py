"""Whether one side is slower: in the calls of a function, or the statements of a script."""
