"""`python -m srlab`, which is also how torchrun starts it."""

import sys

from srlab.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
