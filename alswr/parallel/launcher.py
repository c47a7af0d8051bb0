"""What the environment says about the launcher that started this process."""

import os
import re
import site
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from alswr.parallel.cgroups import cpu_limit
from alswr.parallel.cores import allowed_cores

# Most specific first: inside an allocation, Slurm's variables count mpiexec's proxies.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PMIX_RANK", "SLURM_PROCID")
_ON_HOST = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE")

_OPEN_MPI, _MPICH = "libmpi.so.40", "libmpi.so.12"


@dataclass(frozen=True)
class Launcher:
    """`protocol` is how ranks find each other: pmix, pmi, or None if they cannot."""

    name: str
    protocol: str | None
    rank: int
    size: int | None
    ranks_on_host: int

    @classmethod
    def find(cls, environ: Mapping[str, str] = os.environ) -> "Launcher | None":
        """None for a process that is known to be alone."""
        protocol = None
        if "OMPI_COMM_WORLD_SIZE" in environ or "PMIX_RANK" in environ:
            protocol = "pmix"
        elif any(name in environ for name in ("PMI_SIZE", "PMI_RANK", "PMI_ID")):
            protocol = "pmi"
        size = _first_number(environ, _SIZES)
        if size == 1 or (size is None and protocol is None):
            return None
        if "OMPI_COMM_WORLD_SIZE" in environ:
            name = "Open MPI's mpirun"
        elif "MPI_LOCALNRANKS" in environ:
            name = "MPICH's mpiexec"
        else:
            name = "srun" if "SLURM_STEP_NUM_TASKS" in environ else "the launcher"
        rank, on_host = _first_number(environ, _RANKS), _first_number(environ, _ON_HOST)
        return cls(name, protocol, rank or 0, size, on_host or 1)

    def settings(self) -> dict[str, str]:
        """The variables to set before MPI starts, unless the user has."""
        settings = {"MPI4PY_LIBMPI": os.pathsep.join(self._libraries())}
        # The parent's cores, since a rank that is bound to a core of its own is not crowded.
        if self.ranks_on_host > min(len(allowed_cores(os.getppid())), cpu_limit().amount):
            settings |= {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1", "OMPI_MCA_mpi_yield_when_idle": "1"}
        return settings

    def can_start(self, library: str, *, is_wheel: bool) -> bool:
        """False for the pairs that are known to fail. The MPICH wheel has no PMIx."""
        if library == "Open MPI":
            return self.protocol == "pmix" or (self.protocol == "pmi" and self.name == "srun")
        return self.name != "Open MPI's mpirun" and not (is_wheel and self.protocol == "pmix")

    def remedy(self) -> str:
        if self.name == "srun":
            return (
                "Use `srun --mpi=pmi2` with MPICH, or `srun --mpi=pmix` with Open MPI; "
                "MPI4PY_LIBMPI=/path/to/libmpi.so chooses the library"
            )
        return (
            "Use the mpiexec that came with the library, "
            "or choose this launcher's library with MPI4PY_LIBMPI=/path/to/libmpi.so"
        )

    def _libraries(self) -> list[str]:
        """mpi4py's search path, with the family that speaks the launcher's protocol first."""
        folders = [str(Path(prefix, "lib")) for prefix in (sys.prefix, site.getuserbase())]
        family = _OPEN_MPI if self.protocol == "pmix" else _MPICH
        system = ""  # stands for the loader's own path
        return [*(str(Path(folder, family)) for folder in folders), family, *folders, system]


def mpi_library() -> str | None:
    """The name and version of the library that mpi4py finds. This does not start MPI."""
    if (loaded := sys.modules.get("mpi4py.MPI")) is None:
        # In a process of its own, as importing it here would decide how MPI starts later.
        program = "import mpi4py; mpi4py.rc(initialize=False); from mpi4py import MPI"
        words = [sys.executable, "-c", f"{program}; print(MPI.Get_library_version())"]
        text = subprocess.run(words, capture_output=True, text=True).stdout
    else:
        text = loaded.Get_library_version()
    return " ".join(re.split(r"[,\n\0]", text)[0].split()) or None


def _first_number(environ: Mapping[str, str], names: tuple[str, ...]) -> int | None:
    """Slurm writes two tasks on each of three nodes as `2(x3)`."""
    matches = (re.match(r"\d+", environ.get(name, "")) for name in names)
    return next((int(match[0]) for match in matches if match), None)
