"""What every page needs: the check before the work, its template, and the atomic write."""

from collections.abc import Callable, Iterable
from typing import Any

from alswr.errors import import_extra
from alswr.inputs import Place
from alswr.io.files import check_page_output, replacing
from alswr.io.places import shown
from alswr.parallel.group import Group


def check_report(group: Group, path: Place, inputs: Iterable[object]) -> None:
    """Collective. Before the work, refuse a page that could not be written after it."""
    with group.agreed():
        if group.is_root:
            import_extra("jinja2", "report")
            import_extra("matplotlib", "report")
            check_page_output(path, list(inputs))


def save_page(group: Group, path: Place, make: Callable[[], str]) -> None:
    """Collective. Only the root makes the page."""
    with group.agreed():
        if group.is_root:
            page = make()
            with replacing(path) as temporary:
                temporary.write_text(page, "utf-8")
    group.say(f"Saved the report {shown(path)}")


def template(name: str) -> Any:
    """Users' text reaches only the template, which escapes it. The charts hold numbers alone."""
    jinja2 = import_extra("jinja2", "report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _number
    return environment.get_template(name)


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)
