from dataclasses import dataclass
from typing import Any

from alswr.calls import Call, function_of
from alswr.errors import InputError
from alswr.inputs import FittedModel, Place
from alswr.io.options import READING, ReadOptions
from alswr.needs import meet, say_unused
from alswr.parallel.options import NEW_RANKS, RankOptions
from alswr.serving.http.launching import run_server
from alswr.serving.http.options import ServeOptions


@dataclass(frozen=True, eq=False, repr=False)
class Serve(Call, ServeOptions, ReadOptions, RankOptions):
    model: FittedModel | Place
    """A model, or the path of one. A file is read again whenever it changes."""


@function_of(Serve)
def serve(call: Serve) -> dict[str, Any]:
    """Answer HTTP requests until TERM or Ctrl-C, and then give the totals."""
    if call.comm is not None and call.comm.Get_size() > 1:
        raise InputError("serve runs on one rank; start it without a launcher, and give --workers")
    meet(call, NEW_RANKS)
    if call.past is not None:  # which another process reads, out of our sight
        meet(call, *READING)
    say_unused()
    return run_server(call.model, call.part(ServeOptions), call.part(ReadOptions), call.threads)
