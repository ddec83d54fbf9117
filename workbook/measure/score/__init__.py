"""A number that moves with the seed, such as an accuracy, judged over many seeds."""
