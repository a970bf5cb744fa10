import sys

from websearch.cli import main

sys.exit(main())
