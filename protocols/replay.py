"""A self-contained page that steps through a transcript."""

import json
import os
from importlib import resources

from streamlb.model import write_whole

from .frames import choose_turns, frames
from .transcript import Transcript

MOST_TURNS = 1000


class Replay:
    """A transcript as HTML, with no outside files. As the value of a Jupyter cell, it displays itself.

    Args:
        transcript: from `protocols.load_transcript`, or `result.to_transcript()`.
        turns: which turns to show. Of more than 1,000, the page has the first and last 500, and says so.
    """

    def __init__(self, transcript: Transcript, turns: slice | None = None) -> None:
        if not isinstance(transcript, Transcript):
            raise TypeError(f"got a {type(transcript).__name__}; use result.replay(), or give a loaded transcript")
        self.transcript = transcript
        self._turns = choose_turns(len(transcript.turns), MOST_TURNS, turns)

    def _render(self, whole_page: bool) -> str:
        import jinja2

        files, transcript = resources.files(__package__) / "page", self.transcript
        template, style, script = ((files / f"replay.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
        shown = [frame._asdict() for frame in frames(transcript, self._turns)]
        data = {"m": transcript.parameters.m, "b": transcript.parameters.b, "turns": len(transcript.turns)}
        return jinja2.Template(template, autoescape=True).render(
            whole_page=whole_page,
            transcript=transcript,
            shown=len(shown),
            data=json.dumps(data | {"ending": transcript.ending, "frames": shown}, separators=(",", ":")),
            style=style,
            script=script,
        )

    @property
    def html(self) -> str:
        """The whole page."""
        return self._render(whole_page=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        write_whole(path, self.html.encode())

    def _repr_html_(self) -> str:
        return self._render(whole_page=False)

    def __repr__(self) -> str:
        return f"<Replay of {len(self._turns):,} turns; .save('replay.html') writes it as a page>"
