"""What is made of an answer: its sentences, its comment, its claims and its notebooks."""
