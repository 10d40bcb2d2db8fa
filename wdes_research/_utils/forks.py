"""Keeping locks usable after a fork.

A forked child has only one thread. A lock that another thread held would never be released there.
"""

import os
from collections.abc import Callable
from typing import Any


def in_forked_child(action: Callable[[], Any]) -> None:
    """Run `action` in every forked child, where the platform forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


def hold_across_fork(lock: Any) -> None:
    """Let a fork wait for a lock that is never held for long."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
