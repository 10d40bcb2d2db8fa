"""What belongs together and must share a part: groups, look-alikes, maps, sequences and pins."""
