import sys

from recordreaders.cli.main import main

sys.exit(main())
