"""The entry point: errors and warnings become plain lines, and an exit status."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from wdes_research.cli import BAD_INPUT, FAILED, INTERRUPTED
from wdes_research.cli.parser import parse
from wdes_research.errors import WdesError, WdesWarning


def _show_warning(message: Warning | str, *where: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(words: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may be unable to encode a class's name
            stream.reconfigure(errors="backslashreplace")
    options = parse(words)
    options["progress"] = not options.pop("quiet")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", WdesWarning)
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            from wdes_research.cli.commands import run

            status = run(options)
            sys.stdout.flush()  # so that a full disk or a closed pipe shows here
            return status
    except WdesError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("error: Out of memory. Try --jobs 1, or a smaller request.", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        # Python flushes stdout again as it exits, which would fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.ENOSPC:
            print("error: The disk is full, so the output is cut short.", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
