"""What the public calls return, and how it is worded and stored."""
