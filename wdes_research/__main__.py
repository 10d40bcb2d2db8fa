"""`python -m wdes_research`."""

import sys

from wdes_research.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
