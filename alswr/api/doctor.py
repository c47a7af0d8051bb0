from dataclasses import dataclass
from typing import Any

from alswr.api.load import group_of
from alswr.calls import Call, function_of
from alswr.models.als.speeds import measure_speeds
from alswr.parallel.checkup import check_up
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Doctor(Call, RankOptions):
    pass


@function_of(Doctor)
def doctor(call: Doctor) -> dict[str, Any]:
    """How this job is set up. The key "advice" lists what to mend."""
    group = group_of(call)
    return {**check_up(group), "solving_seconds": measure_speeds(group)._asdict()}
