"""The entry point: errors and warnings become plain lines, and an exit status."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from wdes_research.cli.parser import parse
from wdes_research.cli.statuses import BAD_INPUT, INTERRUPTED
from wdes_research.errors import WdesError, WdesWarning


def _show_warning(message: Warning | str, *where: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(words: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may lack a class name's letters
            stream.reconfigure(errors="backslashreplace")
    options = parse(words)
    options["progress"] = not options.pop("quiet")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", WdesWarning)
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            from wdes_research.cli.commands import run

            return run(options)
    except WdesError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
