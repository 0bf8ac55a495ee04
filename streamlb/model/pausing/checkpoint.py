"""The stored form of a run that is being fed by hand, which docs/stored-formats.md specifies."""

import dataclasses
import io
import json
import os
import sys
from typing import Any, NamedTuple

import numpy as np
from bitarray import bitarray

from .._engine.plan import HOOKS, Plan
from .._leaks.origins import Origin, is_ours, module_of, origin_of, package_of
from .._leaks.reach import Unverified
from .._leaks.walk import AccessPath
from ..data.columns import Names
from ..errors import CheckpointError
from ..state.audit import Loss
from ..validate import MAX_N, real, stored_shape, whole
from .excerpt import Excerpt
from .sealed import Sealed

_SINCE_VERSION_2 = {
    "waiting": [],
    "excerpt": {"seen": 0, "stride": 1, "refusal": "", "has_gap": True},
    "sizes": [0, 0, 0],
    "checksums": None,
}
"""The header's keys that version 1 lacks, with the values that it implies."""


def _sizes(header: Any) -> list[int]:
    """The bytes of the body's parts: the state, the ledgers, the excerpt's samples and the columns' names."""
    later = (_SINCE_VERSION_2 | header)["sizes"]
    return [-(-whole("s", header["s"], 0) // 8), *(whole("a size", size, 0) for size in later)]


_FILE = Sealed("checkpoint", 2, CheckpointError, "live.save(path)", lambda header: sum(_sizes(header)))


class _OwnCode(Unverified):
    """A digest of the user's own code and values. Libraries count by name alone, so an upgrade does not change it.

    Stored checkpoints hold it, so what a `Walk` notes, and in what order, must stay as it is.
    """

    _framework = ""

    def _enters(self, value: Any) -> bool:
        return origin_of(value, self._own) is Origin.USER

    def _on_library(self, module: str, name: str, value: Any, path: AccessPath) -> None:
        self._note(package_of(module), name)

    def _note_libraries(self) -> None:
        pass


def _digest(value: Any, entries: tuple[str, ...] | None = None) -> str:
    own = _OwnCode(value, entries=entries)
    return "" if own.unknown else own.digest


def _parameter(value: Any) -> str:
    plain = value is None or type(value) in (bool, int, float, str)
    return repr(value) if plain and len(repr(value)) <= 80 else _digest(value)


class Identity(NamedTuple):
    """Which algorithm a state belongs to. An empty digest stands for something that could not be identified."""

    name: str
    parameters: dict[str, str]
    code: str
    python: str
    layout: list[list[str]]
    passes: int

    @classmethod
    def of(cls, plan: Plan) -> "Identity":
        """That of a plan's algorithm."""
        algorithm, kind = plan.algorithm, type(plan.algorithm)
        parameters = {field.name: _parameter(getattr(algorithm, field.name)) for field in dataclasses.fields(kind)}
        hooks = (*HOOKS, "layout", "count_passes", "sample_dtype")
        code = package_of(module_of(kind)) if is_ours(kind) else _digest(kind, hooks)
        if plan.guard.changed():  # the code that made the state is no longer there to be identified
            code = ""
        layout = [[name, repr(declared)] for name, declared in plan.layout.formats.items()]
        return cls(kind.__name__, parameters, code, "{}.{}".format(*sys.version_info), layout, plan.passes)

    def differences(self, now: "Identity", defaults: dict[str, str], trust_code: bool) -> list[str]:
        """How the algorithm that would resume differs from the one that was saved, or may do."""
        found = []
        for name in dict.fromkeys([*self.parameters, *now.parameters]):
            saved, given = self.parameters.get(name, defaults.get(name)), now.parameters.get(name)
            if saved != given or not (saved or trust_code):
                found.append(f"{name} was {saved or 'unidentified'}, and is now {given or 'unidentified'}")
        if (self.layout, self.passes) != (now.layout, now.passes):
            found.append("its layout or its number of passes has changed")
        if not (trust_code or self.code == now.code != ""):
            moved = self.python != now.python and f"cannot be compared between Python {self.python} and {now.python}"
            cause = moved or ("has changed" if self.code and now.code else "could not be identified")
            found.append(f"its code {cause} (pass trust_code=True if it does the same)")
        return found


class Checkpoint(NamedTuple):
    """A run after `fed` samples, counted over all its passes. `n` is N, or else the most that it may be."""

    identity: Identity
    shape: tuple[int, ...]
    n: int
    n_is_known: bool
    seed: int
    fed: int
    saturated: dict[str, int]
    losses: dict[str, Loss]
    """What rounding did before the ledgers were begun, which is all that version 1 kept of it."""
    waiting: list[str]
    """The fields whose next update is to be audited."""
    bits: bitarray
    ledgers: np.ndarray
    excerpt: Excerpt
    columns: Names
    checksums: list[int] | None
    """Of the samples of the first pass, and of those of the later ones. Version 1 had none."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replace the file at `path`, all at once."""
        header, excerpt = self._asdict(), self.excerpt._asdict()
        ledgers = header.pop("ledgers").astype("<f8").tobytes()
        samples = b"".join(part.astype("<f8").tobytes() for part in excerpt.pop("parts"))
        parts = ledgers, samples, json.dumps(header.pop("columns")).encode()
        header |= {"identity": self.identity._asdict(), "excerpt": excerpt, "sizes": list(map(len, parts))}
        header["s"] = len(header.pop("bits"))
        _FILE.write(path, header, self.bits.tobytes(), *parts)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Checkpoint":
        """Read what `save` stored."""
        return _FILE.read(path, cls._of_file)

    @classmethod
    def _of_file(cls, header: Any, body: bytes) -> "Checkpoint":
        header = _SINCE_VERSION_2 | header
        state, ledgers, samples, names = map(io.BytesIO(body).read, _sizes(header))
        identity, columns = Identity(**header["identity"]), json.loads(names or b"[]")
        texts = [identity.name, identity.code, identity.python, *identity.parameters.values()]
        texts += columns + header["waiting"] + [header["excerpt"]["refusal"]]
        if not all(isinstance(text, str) for text in texts) or not isinstance(header["n_is_known"], bool):
            raise ValueError("its header has a value of the wrong kind")
        bits = bitarray(endian="big")
        bits.frombytes(state)
        shape, n = stored_shape(header["shape"]), whole("n", header["n"], 1, MAX_N)
        if columns and len(columns) not in shape:
            raise ValueError("its columns' names do not fit its samples' shape")
        return cls(
            identity,
            shape,
            n,
            header["n_is_known"],
            whole("seed", header["seed"], 0),
            whole("fed", header["fed"], 0, n * whole("passes", identity.passes)),
            {name: whole("a count", count, 0, 2**63) for name, count in header["saturated"].items()},
            {name: _loss(*loss) for name, loss in header["losses"].items()},
            header["waiting"],
            bits[: header["s"]],
            np.frombuffer(ledgers, "<f8"),
            _excerpt(np.frombuffer(samples, "<f8").reshape(-1, *shape), n, **header["excerpt"]),
            tuple(columns),
            None if header["checksums"] is None else _checksums(*header["checksums"]),
        )

    def plan_for(self, algorithm: Any, path: Any, trust_code: bool) -> Plan:
        """The algorithm's plan for this run. It must be the algorithm that was saved."""
        name, shown = type(algorithm).__name__, repr(str(path))
        if name != self.identity.name:
            raise CheckpointError(f"{shown} was saved by {self.identity.name[:80]!r}; use that, and not {name}")
        plan = Plan.of(algorithm, self.shape, self.n)
        fields = (field for field in dataclasses.fields(algorithm) if field.default is not dataclasses.MISSING)
        defaults = {field.name: _parameter(field.default) for field in fields}
        if differences := self.identity.differences(Identity.of(plan), defaults, trust_code):
            raise CheckpointError(
                f"{shown} was saved by another algorithm than this {name}: {'; '.join(differences)[:1000]}. "
                "Resume it with the algorithm that saved it"
            )
        sizes = {name: declared.size for name, declared in plan.layout.formats.items()}
        fits = len(self.bits) == plan.layout.s and self.ledgers.size in (0, plan.layout.all_words - plan.layout.words)
        if not fits or any(sizes.get(field, -1) <= loss.entry for field, loss in self.losses.items()):
            raise CheckpointError(f"{shown} is damaged: its state does not fit its layout; use another copy")
        return plan


def _excerpt(samples: np.ndarray, n: int, seen: Any, stride: Any, refusal: str, has_gap: Any) -> Excerpt:
    seen, stride = whole("seen", seen, 0, n), whole("stride", stride, 1, n)
    if len(samples) != -(-seen // stride) or not np.isfinite(samples).all():
        raise ValueError("its samples are not those that its header describes")
    return Excerpt(seen, stride, (samples,), refusal, bool(has_gap))


def _checksums(first: Any, later: Any) -> list[int]:
    return [whole("a checksum", value, 0, 2**64 - 1) for value in (first, later)]


def _loss(share: Any, entry: Any, biased: Any, swallowed: Any) -> Loss:
    return Loss(real("a share", share, -1, 1), whole("an entry", entry, -1), bool(biased), real("a share", swallowed))
