"""The SQLite file that keeps trials and results. Its format is documented in docs/stored-formats.md."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ...model.errors import InputError, StreamlbError
from ...presentation.export import write_csv
from ..columns import SWALLOWED, TRIAL
from ..design.cases import Point
from ..frames import trials_frame
from ..inference.curve import binomial_interval
from ..results import Sweep
from ..running.trial import Trial
from .saved import Used, from_json, to_json

FORMAT = 3
"""Earlier ones have the same tables, so such a file is read as it is, and marked as this when something is added."""
_MARK = f"PRAGMA main.user_version = {FORMAT}"
_UNJUDGED = -1
_APPLICATION = int.from_bytes(b"stlb", "big")
_SCHEMA = (
    "CREATE TABLE environments (id INTEGER PRIMARY KEY, description TEXT NOT NULL UNIQUE)",
    """CREATE TABLE points (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, problem TEXT NOT NULL,
    algorithm TEXT NOT NULL, grid TEXT NOT NULL, resources TEXT NOT NULL, matrix_free INTEGER NOT NULL)""",
    """CREATE TABLE trials (point INTEGER NOT NULL REFERENCES points, trial INTEGER NOT NULL, seed INTEGER NOT NULL,
    success INTEGER NOT NULL, overlap REAL, lost REAL, seconds REAL NOT NULL, scores TEXT,
    environment INTEGER NOT NULL REFERENCES environments, PRIMARY KEY (point, trial)) WITHOUT ROWID""",
    "CREATE TABLE results (key TEXT PRIMARY KEY, saved REAL NOT NULL, trials INTEGER NOT NULL, content TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    _MARK,
)
_POINT = "key, problem, algorithm, grid, resources, matrix_free"
_TRIAL = ", ".join(TRIAL) + ", scores"
_SUCCESS = f"nullif(success, {_UNJUDGED})"
_READ_TRIAL = _TRIAL.replace("success", _SUCCESS)
_KEEP_FULLER = """ON CONFLICT (key) DO UPDATE SET saved = excluded.saved, trials = excluded.trials,
    content = excluded.content WHERE excluded.trials >= results.trials"""
_REMEDIES = {
    sqlite3.SQLITE_NOTADB: "it is not a streamlb store; choose another path",
    sqlite3.SQLITE_FULL: "free some space and run again, which resumes from the trials that were saved",
    sqlite3.SQLITE_IOERR: "check that the disk has space and run again, which resumes from the trials that were saved",
    sqlite3.SQLITE_CANTOPEN: "give the path of a file in a folder that exists and can be written",
    sqlite3.SQLITE_READONLY: "copy it to a place that can be written",
    sqlite3.SQLITE_BUSY: "another program has kept it locked for a minute; close that program",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore it from a copy",
}


class StoreError(StreamlbError):
    """A result store cannot be read or written."""


class ReadOnlyStoreError(StoreError):
    """A result store, or its folder, cannot be written."""


def _beside(*frames: pd.DataFrame) -> pd.DataFrame:
    """Join frames side by side. Of two columns with one name, the earlier is dropped if equal, and else renamed."""
    columns: dict[str, Any] = {}
    for name, column in (item for frame in frames for item in frame.items()):
        if name in columns and not (columns[name].isna() | (columns[name] == column)).all():
            columns[f"{name}_given"] = columns[name]
        columns[str(name)] = column
    return pd.DataFrame(columns, index=frames[0].index)


class Store:
    """Trials and results in one file, which several threads and processes may share. Trials are only added, unless
    the code that ran them proves to have been compiled wrongly.

    Args:
        path: the file. With None, the store lives in memory.
        create: whether to start a new store if there is none at `path`.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, create: bool = True) -> None:
        if not (path is None or isinstance(path, str | os.PathLike)):
            raise InputError(f"store={path!r} is not allowed; give a path")
        self.path = None if path is None else Path(path).expanduser().absolute()
        self._pending: dict[tuple[str, str], tuple[Point, list[Trial]]] = {}
        self._lock = threading.RLock()
        if self.path and not create and not self.path.exists():
            raise StoreError(f"there is no store at {str(self.path)!r}; check the path")
        with self._connection():
            self._db = sqlite3.connect(
                self.path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
            )
        try:
            with self._transaction("DEFERRED"):
                new = self._is_new()
            if new and not create:
                raise StoreError(f"{str(self.path)!r} is empty, so it is not a streamlb store; check the path")
            if new:
                with self._transaction():
                    for statement in _SCHEMA if self._is_new() else ():  # another process may have come first
                        self._db.execute(statement)
        except BaseException:
            self._db.close()
            raise

    def _is_new(self) -> bool:
        application, version = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application != _APPLICATION:
            if self.path and self.path.stat().st_size:
                raise StoreError(f"{str(self.path)!r} is not a streamlb store, and was left alone; choose another path")
            return True
        if version > FORMAT:
            raise StoreError(
                f"{str(self.path)!r} has store format {version}, and this streamlb reads formats up to {FORMAT}; "
                "it was left alone, so upgrade streamlb to open it"
            )
        return False

    @contextmanager
    def _connection(self) -> Iterator[None]:
        """Have the connection to oneself, since a transaction belongs to it and not to a thread; explain its errors."""
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = ReadOnlyStoreError if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) else StoreError
            remedy = _REMEDIES.get(code, "it was left as it was")
            raise kind(f"cannot use the store {str(self.path)!r} ({error}): {remedy}") from None

    @contextmanager
    def _transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        with self._connection(), self._db:
            self._db.execute(f"BEGIN {mode}")
            yield

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._connection():
            return self._db.execute(query, values).fetchall()

    def close(self) -> None:
        """Release the file."""
        with self._lock:
            self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of trials."""
        return int(self._rows("SELECT count(*) FROM trials")[0][0])

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})" if self.path else "Store()"

    def lookup(self, key: str, numbers: range) -> dict[int, Trial]:
        """Those of a point's trials with these numbers that are stored."""
        query = f"SELECT {_READ_TRIAL} FROM trials JOIN points ON point = id WHERE key = ? AND trial >= ? AND trial < ?"
        return {
            number: Trial(
                number, seed, None if won is None else bool(won), overlap, lost, seconds, json.loads(scores or "{}")
            )
            for number, seed, won, overlap, lost, seconds, scores in self._rows(query, key, numbers.start, numbers.stop)
        }

    def add(self, point: Point, trials: Sequence[Trial], environment: str) -> None:
        """Hold trials for the next `flush`."""
        with self._lock:
            self._pending.setdefault((point.key, environment), (point, []))[1].extend(trials)

    def flush(self) -> None:
        """Write the trials that are held, all or none. A trial that is already stored stays as it is."""
        with self._lock:
            if self._pending:
                with self._transaction():
                    for (_, environment), (point, trials) in self._pending.items():
                        self._insert(point, trials, environment)
                    self._db.execute(_MARK)
                self._pending = {}

    def _insert(self, point: Point, trials: Sequence[Trial], environment: str) -> None:
        grid = json.dumps(point.grid | ({"summed": True} if point.summed else {}))
        row = (point.key, point.problem, point.algorithm, grid, json.dumps(point.resources), point.matrix_free)
        self._db.execute(f"INSERT OR IGNORE INTO points ({_POINT}) VALUES (?, ?, ?, ?, ?, ?)", row)
        self._db.execute("INSERT OR IGNORE INTO environments (description) VALUES (?)", (environment,))
        query = "SELECT points.id, environments.id FROM points, environments WHERE key = ? AND description = ?"
        point_id, place = self._db.execute(query, (point.key, environment)).fetchone()
        rows = (
            (point_id, *trial.outcome, json.dumps(trial.scores) if trial.scores else None, place) for trial in trials
        )
        self._db.executemany(
            f"INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ifnull(?, {_UNJUDGED}), ?, ?, ?, ?, ?)", rows
        )

    def discard(self, keys: Iterable[str]) -> None:
        """Remove the trials of these points, which are known to be unreliable, and every result that rests on them."""
        rows = [(key,) for key in keys]
        with self._transaction():
            self._db.executemany("DELETE FROM results WHERE instr(content, ?)", rows)
            self._db.executemany("DELETE FROM trials WHERE point IN (SELECT id FROM points WHERE key = ?)", rows)
            self._db.executemany("DELETE FROM points WHERE key = ?", rows)

    def environments(self, used: Sequence[Used]) -> list[dict[str, Any]]:
        """The versions and hardware that ran these trials."""
        query = """SELECT description FROM environments WHERE id IN
            (SELECT environment FROM trials JOIN points ON point = points.id WHERE key = ? AND trial < ?)"""
        found = {text for entry in used for (text,) in self._rows(query, entry.key, entry.trials)}
        return [json.loads(text) for text in sorted(found)]

    def save(self, key: str, result: Sweep, used: Sequence[Used]) -> None:
        """Keep a result. It replaces an earlier one of the same experiment, unless that one had more trials."""
        row = (key, time.time(), len(result.trials) + result.choosing, to_json(result, used))
        with self._transaction():
            self._db.execute(f"INSERT INTO results VALUES (?, ?, ?, ?) {_KEEP_FULLER}", row)
            self._db.execute(_MARK)

    def results(self) -> list[Sweep]:
        """Every saved result, in the order in which each was first saved. None of the code that made them is needed."""

        def trials(curves: pd.DataFrame, used: Sequence[Used]) -> pd.DataFrame:
            return trials_frame(curves, [list(self.lookup(u.key, range(u.trials)).values()) for u in used])

        contents = self._rows("SELECT content FROM results ORDER BY rowid")
        try:
            return [from_json(content, trials) for (content,) in contents]
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"a result in {str(self.path)!r} is damaged ({error!r}); run its experiment again"
            ) from None

    def _points(self) -> pd.DataFrame:
        rows = self._rows(f"SELECT id, {_POINT} FROM points ORDER BY id")
        frame = pd.DataFrame(rows, columns=["id", *_POINT.split(", ")]).set_index("id").rename(columns={"key": "point"})
        grid, resources = (
            pd.DataFrame(map(json.loads, frame.pop(name)), frame.index) for name in ("grid", "resources")
        )
        frame["summed"] = grid.pop("summed").notna() if "summed" in grid else False
        for name in {"problem", "algorithm"} & set(grid):  # rows without such an axis keep their description
            grid[name] = grid[name].where(grid[name].notna(), frame[name])
        return _beside(frame.astype({"matrix_free": bool}), grid, resources)

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """A row for each problem, algorithm and N: its trials, success rate, mean overlap and total seconds."""
        with self._transaction("DEFERRED"):
            points = self._points()
            rows = self._rows(
                f"SELECT point, count(*), sum({_SUCCESS}), avg(overlap), avg(lost), sum(seconds) FROM trials "
                "GROUP BY point"
            )
        counts = pd.DataFrame(rows, columns=["id", "trials", "successes", "overlap", "lost", "seconds"]).set_index("id")
        counts = counts.astype({"overlap": float, "lost": float}).assign(successes=pd.to_numeric(counts.successes))
        low, high = binomial_interval(counts.successes.to_numpy(float), counts.trials.to_numpy(float), confidence)
        counts = counts.assign(rate=counts.successes / counts.trials, rate_low=low, rate_high=high)
        return points.join(counts).reset_index(drop=True)

    def trials(self) -> pd.DataFrame:
        """A row for each trial, with its parameters, resources, scores, versions and hardware."""
        with self._transaction("DEFERRED"):
            points = self._points()
            places = {number: json.loads(text) for number, text in self._rows("SELECT * FROM environments")}
            rows = self._rows(f"SELECT point, environment, {_READ_TRIAL} FROM trials ORDER BY point, trial")
        frame = pd.DataFrame(rows, columns=["point", "environment", *TRIAL, "scores"])
        scores, judged = frame.pop("scores").dropna(), frame["success"].notna().all()
        return _beside(
            points.loc[frame.pop("point")].reset_index(drop=True),
            frame[list(TRIAL)].astype({"success": bool if judged else float, "overlap": float, "lost": float}),
            pd.DataFrame(map(json.loads, scores), scores.index, dtype=float)
            .reindex(frame.index)
            .drop(columns=SWALLOWED, errors="ignore"),
            pd.DataFrame.from_dict(places, "index").loc[frame.environment].reset_index(drop=True),
        )

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `trials()` as CSV."""
        if self.path and Path(path).exists() and self.path.samefile(path):
            raise InputError(f"{str(path)!r} is the store itself; choose another path for the CSV")
        write_csv(self.trials(), path)

    def merge(self, *paths: str | os.PathLike[str]) -> int:
        """Copy in the trials and results of other stores, which stay unchanged. Returns how many trials were new."""
        new, sources = 0, []
        for path in paths:
            with Store(path, create=False) as other:
                sources.append(str(other.path))
        for source in sources:
            if not (self.path and self.path.samefile(source)):
                with self._lock:
                    self._rows("ATTACH ? AS other", source)
                    try:
                        new += self._copy_attached()
                    finally:
                        self._rows("DETACH other")
        return new

    def _copy_attached(self) -> int:
        # IMMEDIATE would lock the other store for writing too. The first statement writes, so it waits for its lock.
        with self._transaction("DEFERRED"):
            run = self._db.execute
            run(f"INSERT OR IGNORE INTO main.points ({_POINT}) SELECT {_POINT} FROM other.points ORDER BY id")
            run("INSERT OR IGNORE INTO main.environments (description) SELECT description FROM other.environments")
            run(_MARK)
            run(f"INSERT INTO main.results SELECT * FROM other.results WHERE true {_KEEP_FULLER}")
            return run(
                f"""INSERT OR IGNORE INTO main.trials SELECT p.id, {_TRIAL}, e.id FROM other.trials
                JOIN other.points op ON op.id = point JOIN main.points p ON p.key = op.key
                JOIN other.environments oe ON oe.id = environment
                JOIN main.environments e ON e.description = oe.description"""
            ).rowcount
