"""From what a user asks for to a problem that the research core can search."""
