"""What is to be split, into which parts, and under which constraints."""
