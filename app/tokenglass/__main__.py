"""`python -m tokenglass`."""

import sys

from tokenglass.cli.main import main

sys.exit(main())
