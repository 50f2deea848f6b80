"""`python -m linstock`."""

import sys

from linstock._cli import main

sys.exit(main())
