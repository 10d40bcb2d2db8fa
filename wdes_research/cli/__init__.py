"""The `wdes` command."""

# Its exit statuses other than 0.
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
