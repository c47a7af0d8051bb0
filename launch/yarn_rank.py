"""One rank in a YARN container. It tells its Spark task that MPI is up, and then runs alswr."""

import ctypes
import os
import signal
import sys
from pathlib import Path

from alswr.cli.main import main
from alswr.parallel.world import launched_world

PR_SET_PDEATHSIG = 1

# MPICH's proxy gives a rank a session of its own, which YARN would not kill with the container.
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
launched_world()
Path(os.environ["ALSWR_JOINED"]).touch()
sys.exit(main())
