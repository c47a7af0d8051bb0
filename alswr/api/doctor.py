from typing import Any

from alswr.parallel.checkup import check_up
from alswr.parallel.world import join


def doctor(*, comm: Any = None, threads: int | None = None) -> dict[str, Any]:
    """How this job is set up. The key "advice" lists what to mend."""
    return check_up(join(comm, threads))
