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
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PMIX_RANK",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
)
_ON_HOST = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE")
# Innermost first, as a launcher passes on the variables of the one that started it.
_NAMES = {
    "OMPI_COMM_WORLD_SIZE": "Open MPI's mpirun",
    "MPI_LOCALNRANKS": "MPICH's mpiexec",
    "FLUX_JOB_SIZE": "Flux",
    "SLURM_STEP_NUM_TASKS": "srun",
}

_OPEN_MPI, _MPICH = 40, 12  # the versions in their libraries' names
_MACOS_PREFIXES = ("/usr/local", "/opt/homebrew", "/opt/local")


@dataclass(frozen=True)
class Launcher:
    """`protocol` is how ranks find each other: pmix, pmi, or None if they cannot."""

    name: str
    protocol: str | None
    rank: int
    size: int | None
    ranks_on_host: int

    @classmethod
    def find(cls, environ: Mapping[str, str] = os.environ) -> Launcher | None:
        """None for a process that is known to be alone."""
        name = next((_NAMES[mark] for mark in _NAMES if mark in environ), "the launcher")
        protocol = None
        if name == "Open MPI's mpirun" or ("PMIX_RANK" in environ and name != "MPICH's mpiexec"):
            protocol = "pmix"
        elif any(mark in environ for mark in ("PMI_SIZE", "PMI_RANK", "PMI_ID", "PMIX_RANK")):
            protocol = "pmi"
        size = _first_number(environ, _SIZES)
        if size == 1 or (size is None and protocol is None):
            return None
        if name == "srun" and _is_interactive(environ):
            return None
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
            return self.protocol is not None and self.name != "MPICH's mpiexec"
        return self.name != "Open MPI's mpirun" and not (is_wheel and self.protocol == "pmix")

    def remedy(self) -> str:
        if self.name == "srun":
            return (
                "Use `srun --mpi=pmi2` with MPICH, or `srun --mpi=pmix` with Open MPI; "
                "MPI4PY_LIBMPI=/path/to/libmpi.so chooses the library"
            )
        if self.name == "Flux":
            return (
                "Use `flux run -o pmi=simple` with MPICH, or `-o pmi=pmix` with Open MPI 5; "
                "MPI4PY_LIBMPI=/path/to/libmpi.so chooses the library"
            )
        return (
            "Use the mpiexec that came with the library, "
            "or choose this launcher's library with MPI4PY_LIBMPI=/path/to/libmpi.so"
        )

    def _libraries(self) -> list[str]:
        """mpi4py's search path, with the family that speaks the launcher's protocol first."""
        is_mac = sys.platform == "darwin"
        ours = [str(Path(prefix, "lib")) for prefix in (*site.PREFIXES, site.getuserbase())]
        system = ""  # stands for the loader's own path
        folders = [*ours, system, *(f"{prefix}/lib" for prefix in _MACOS_PREFIXES if is_mac)]
        version = _OPEN_MPI if self.protocol == "pmix" else _MPICH
        family = f"libmpi.{version}.dylib" if is_mac else f"libmpi.so.{version}"
        return [*(str(Path(folder, family)) for folder in folders), *folders]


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


def _is_interactive(environ: Mapping[str, str]) -> bool:
    """Whether this was typed at the prompt of `srun --pty bash`, which no other task follows."""
    task = _first_number(environ, ("SLURM_TASK_PID",))
    if task is None or "SLURM_PTY_PORT" not in environ:
        return False
    try:
        has_terminal = Path(f"/proc/{task}/fd/0").readlink().is_relative_to("/dev/pts")
        arguments = Path(f"/proc/{task}/cmdline").read_bytes().split(b"\0")[1:-1]
        # A shell with a prompt runs no script, and puts each command in a group of its own.
        is_prompt = all(word.startswith(b"-") for word in arguments)
        return has_terminal and (is_prompt or os.getpgid(task) != os.getpgrp())
    except OSError:
        return False


def _first_number(environ: Mapping[str, str], names: tuple[str, ...]) -> int | None:
    """Slurm writes two tasks on each of three nodes as `2(x3)`."""
    matches = (re.match(r"\d+", environ.get(name, "")) for name in names)
    return next((int(match[0]) for match in matches if match), None)
