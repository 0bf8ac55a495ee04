"""A progress bar for one long run."""

import sys
import time
from typing import Any

from ..context import in_trial
from ..validate import one_of

_QUIET_SECONDS = 2.0


class Bar:
    """Counts samples. With `wanted=None` it shows only on a terminal, once the run has taken two seconds."""

    def __init__(self, wanted: bool | None, name: str, total: int | None) -> None:
        on_terminal = wanted is None and not in_trial() and sys.stderr is not None and sys.stderr.isatty()
        self._active = one_of("progress", wanted, (None, False, True)) or on_terminal
        self._name, self._total = name, total
        self._due = time.monotonic() + (0 if wanted else _QUIET_SECONDS)
        self._display: Any = None

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._display is not None:
            self._display.stop()

    def show(self, done: int) -> None:
        """Note that this many samples have been read in all."""
        if self._active and self._display is None and time.monotonic() >= self._due:
            from rich import console, markup, progress

            columns = *progress.Progress.get_default_columns(), progress.TextColumn("{task.completed:,} samples read")
            self._display = progress.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False)
            self._display.add_task(markup.escape(self._name), total=self._total)
            self._display.start()
        if self._display is not None:
            self._display.update(self._display.task_ids[0], completed=done)
