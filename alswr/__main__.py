import sys

from alswr.cli.main import main

sys.exit(main())
