"""Lets `python -m classifuse` run the command line."""

import sys

from classifuse.cli import main

if __name__ == "__main__":
    sys.exit(main())
