"""A split and an audit as the user gets them: scored, worded and stored."""
