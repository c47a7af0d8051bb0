"""The failures that alswr expects. Any other exception is a crash, and aborts the job."""

import importlib
from types import ModuleType


class AlswrError(Exception):
    """An expected failure: one message, no traceback, and the same on every rank."""

    exit_status = 1


class InputError(AlswrError, ValueError):
    """Bad usage or bad input. The message names the cause, the place and the remedy."""

    exit_status = 2


class Interrupted(AlswrError):
    """A signal stopped the job, which saved a checkpoint. The same command resumes it."""

    exit_status = 75


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}, which the '{extra}' extra installs: "
            f'run pip install ".[{extra}]" in the alswr checkout'
        ) from error
