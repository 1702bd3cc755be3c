"""`python -m sumber` is the `sumber` command."""

import sys

from sumber._cli import main

if __name__ == "__main__":
    sys.exit(main())
