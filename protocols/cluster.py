"""Machines on Dask workers. A shard goes to its own machine's worker, and after that only board bits travel."""

from concurrent.futures import CancelledError
from typing import Any

from bitarray import bitarray, frozenbitarray

from streamlb.model import (
    InputError,
    Notes,
    Parcel,
    Paused,
    Source,
    Stream,
    collected,
    complain,
    notes_of,
    raise_if_stopped,
    serial_blas,
)

from .board import Record
from .errors import ClusterError
from .referee import Referee, Rules
from .turn import Turn

_POLL_SECONDS = 0.25
_ATTEMPTS = 3


class _Lost(Exception):
    """A worker went away, or lost what it was sent."""


class _Shard:
    """One machine's rows under their numbers among all the samples, so that an error names the right one.

    It has no rows if the worker makes them from the stream.
    """

    def __init__(self, start: int, stop: int, rows: Parcel | None) -> None:
        self._start, self._stop = start, stop
        self.rows: Any = rows

    def __len__(self) -> int:
        return self._stop

    def __getitem__(self, index: slice) -> Any:
        if isinstance(self.rows, Parcel):
            self.rows = self.rows.open()
        first = max(0, index.start - self._start)  # a source reads row 0 to learn the shape
        return getattr(self.rows, "iloc", self.rows)[first : first + index.stop - index.start]


class _Replica:
    """A worker's copy of the board, from which it works out each turn for itself."""

    def __init__(self, setting: Parcel) -> None:
        self._setting = setting
        self._referee: Referee | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Replica, (self._setting,)  # one that is moved or spilled starts again, and asks for the whole board

    def speak(self, shard: _Shard, machine: int, start: int, news: bitarray, notes: Notes) -> tuple[Any, ...] | None:
        """Catch up with the board's bits from `start` on, and take the turn. None asks for all the bits.

        `notes` are those of the board's last message. It returns the turn's bits, their notes and its warnings.
        """
        if self._referee is None:
            self._stream, *rules = self._setting.open()
            self._referee = Referee(Rules(*rules))
        referee, record = self._referee, self._referee.record
        if record.length < start:
            return None
        with serial_blas:
            turn = referee.follow(news[record.length - start :])
            if turn is None or (turn.machine, record.length) != (machine, start + len(news)):
                raise ClusterError("a worker read the board differently; give all workers the client's code")
            if record.last is not None:
                author, place, bits = record.last
                record.last = author, place, Paused.of(bits, notes)
            with collected() as complaints:
                bits = referee.message(turn, Source(shard if self._stream is None else self._stream), machine * turn.n)
        return bits, notes_of(bits), complaints


class Cluster:
    """Machine j lives on worker j mod W. If that worker is lost, its shard is dealt again to one that remains."""

    def __init__(self, client: Any, rules: Rules, samples: Any) -> None:
        if not hasattr(client, "nthreads") or client.asynchronous:
            raise InputError(f"client={client!r} is not allowed; give a synchronous distributed.Client")
        if Source.of(samples).matrix_free:
            raise InputError(
                "a matrix-free stream conditions on all machines' probes, so it cannot be split between workers; "
                "use stream(n) without matrix_free=True, or leave out client="
            )
        self._client, self._n = client, rules.n
        self._samples = samples.iloc if hasattr(samples, "iloc") else samples
        stream = samples if isinstance(samples, Stream) else None
        setting = (stream, rules.protocol, rules.shape, rules.n, rules.seed)
        self._setting = Parcel.of(setting, "the protocol" if stream is None else "the protocol and the stream")
        self._workers = self._alive()
        self._replicas: dict[str, Any] = {}
        self._seen: dict[str, int] = {}
        self._shards: dict[int, tuple[str, Any]] = {}

    def _alive(self) -> list[str]:
        try:
            workers = sorted(self._client.nthreads()) if self._client.status == "running" else []
        except (OSError, RuntimeError, CancelledError) as error:
            raise ClusterError(f"the Dask scheduler cannot be reached ({error}); reconnect, and run again") from error
        if not workers:
            raise ClusterError("the Dask client has no workers; start some, wait for them, and run again")
        return workers

    def _result(self, future: Any, worker: str) -> Any:
        """Wait for a task, but not for one that is tied to a worker that has gone."""
        while True:
            try:
                error = future.exception(timeout=_POLL_SECONDS)
                break
            except TimeoutError:
                raise_if_stopped()
                if worker not in self._alive():
                    raise _Lost from None
        if future.status in ("cancelled", "lost") or hasattr(error, "last_worker"):  # the latter is a KilledWorker
            raise _Lost
        return future.result(timeout=60)

    def _ask(self, machine: int, record: Record) -> frozenbitarray:
        client, board = self._client, record.bits
        notes = notes_of(record.last[-1] if record.last else None)
        if machine not in self._shards:
            start, stop = machine * self._n, (machine + 1) * self._n
            rows = None if isinstance(self._samples, Stream) else Parcel.of(self._samples[start:stop], "the samples")
            worker, shard = self._workers[machine % len(self._workers)], _Shard(start, stop, rows)
            try:
                self._shards[machine] = worker, client.scatter(shard, workers=[worker], hash=False, timeout=2)
            except (OSError, RuntimeError, KeyError) as error:
                raise _Lost from error
        worker, shard = self._shards[machine]
        pinned = {"workers": [worker], "pure": False}
        if worker not in self._replicas:
            self._replicas[worker], self._seen[worker] = client.submit(_Replica, self._setting, **pinned), 0
        for start in (self._seen[worker], 0):
            order = (self._replicas[worker], shard, machine, start, board[start:], notes)
            if (reply := self._result(client.submit(_Replica.speak, *order, **pinned), worker)) is not None:
                break
        self._seen[worker] = len(board)
        bits, notes, complaints = reply
        complain(*complaints)
        return Paused.of(bits, notes)

    def speak(self, referee: Referee, turn: Turn) -> frozenbitarray:
        """One turn's bits, from the speaker's worker."""
        for _ in range(_ATTEMPTS):
            try:
                return self._ask(turn.machine, referee.record)
            except (_Lost, CancelledError, TimeoutError) as error:
                cause, self._workers = error, self._alive()
                failed = self._shards.get(turn.machine, (None,))[0]
                kept = set(self._workers) - {failed}
                self._shards = {machine: home for machine, home in self._shards.items() if home[0] in kept}
                self._replicas = {worker: replica for worker, replica in self._replicas.items() if worker in kept}
        raise ClusterError(
            f"machine {turn.machine} lost its worker {_ATTEMPTS} times at turn {turn.index}; "
            "look in the workers' logs for a crash or a lack of memory"
        ) from cause
