"""The database tables that a model was trained on, so that its results never replace them."""

from collections.abc import Iterable

from alswr.datasets.origin import as_inputs
from alswr.models.file import is_model_file, open_model
from alswr.parallel.group import Group


def with_origins(group: Group, inputs: Iterable[object]) -> list[object]:
    """Collective. A command's inputs, and those of any model among them."""
    found = list(inputs)
    for path in group.broadcast([source for source in found if is_model_file(source)]):
        with open_model(group, path) as file:
            if "origin" in file:
                found += as_inputs(file.nested("origin"))
    return found
