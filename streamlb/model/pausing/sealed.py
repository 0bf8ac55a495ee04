"""The file of a checkpoint or a transcript: a line that names its format, a JSON line, a body and a checksum."""

import contextlib
import glob
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from ..errors import InputError, StreamlbError
from ..validate import MAX_ARRAY_BYTES, size_text

T = TypeVar("T")

_LONGEST_HEADER = 2**20
_DIGEST_BYTES = 32


def write_whole(path: str | os.PathLike[str], *parts: bytes) -> None:
    """Write a file all at once, so that a failure or a kill leaves any earlier one as it was.

    It keeps the earlier one's permissions, and removes the drafts that killed writers left of it.
    """
    target = Path(path).expanduser().resolve()
    name = target.name if len(target.name) <= 40 else hashlib.sha256(os.fsencode(target.name)).hexdigest()
    draft = target.parent / f".{name}.{uuid.uuid4().hex}.part"
    needless = [draft]
    try:
        others = list(target.parent.glob(f".{glob.escape(name)}.{'[0-9a-f]' * 32}.part"))
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):  # there may be no earlier file, or no permissions on this file system
                shutil.copymode(target, draft)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        # If the draft has gone, a write that began after this one has finished, and that one stands.
        with contextlib.suppress(FileNotFoundError):
            draft.replace(target)
        target.stat()
        needless += others
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror}; choose another path") from error
    finally:
        for left in needless:
            with contextlib.suppress(OSError):
                left.unlink()


class Sealed(NamedTuple):
    """One format of this kind.

    Attributes:
        version: the one that is written. The earlier ones are read too.
        error: what a file that cannot be read raises.
        maker: the call that writes such a file, for messages.
        body_size: the bytes of the body that a header calls for.
    """

    kind: str
    version: int
    error: type[StreamlbError]
    maker: str
    body_size: Callable[[Any], int]

    def write(self, path: str | os.PathLike[str], header: dict[str, Any], *body: bytes) -> None:
        """Store a header and a body in the current version."""
        line = json.dumps(header, default=lambda number: number.item()).encode() + b"\n"
        if len(line) > _LONGEST_HEADER:
            raise InputError(f"the header would pass the limit of {size_text(_LONGEST_HEADER)}; declare fewer fields")
        if (size := sum(map(len, body))) > MAX_ARRAY_BYTES:
            raise InputError(f"the {self.kind} would take {size_text(size)}, past the limit; declare fewer entries")
        parts, digest = [f"streamlb {self.kind} {self.version}\n".encode(), line, *body], hashlib.sha256()
        for part in parts:
            digest.update(part)
        write_whole(path, *parts, digest.digest())

    def read(self, path: str | os.PathLike[str], interpret: Callable[[Any, bytes], T]) -> T:
        """What `interpret` makes of the header and the body. It may raise `ValueError` to say what is wrong.

        No code is run, and the time and memory are in step with the file's size.
        """
        target, shown = Path(path).expanduser(), repr(str(path))
        try:
            if not target.is_file():
                raise self.error(f"{shown} is not a file; give the path of a saved {self.kind}")
            with target.open("rb") as file:
                first, size = file.readline(32), os.fstat(file.fileno()).st_size
                self._require_readable(shown, first, size)
                try:
                    return interpret(*self._contents(file, first, size))
                except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
                    cause = str(error)[:200] if type(error) in (ValueError, InputError) else "its header is malformed"
                    raise self.error(f"{shown} is damaged: {cause}; use another copy, or repeat the run") from error
        except OSError as error:
            raise self.error(f"cannot read {shown}: {error.strerror}") from error

    def _require_readable(self, shown: str, first: bytes, size: int) -> None:
        if not (found := re.fullmatch(rb"streamlb %b (\d{1,9})\n" % self.kind.encode(), first)):
            raise self.error(f"{shown} is not a streamlb {self.kind}; give a file made by {self.maker}")
        if not 1 <= int(found[1]) <= self.version:
            raise self.error(
                f"{shown} has format version {int(found[1])}, and this release reads up to {self.version}; "
                "upgrade streamlb"
            )
        if size > MAX_ARRAY_BYTES + 2 * _LONGEST_HEADER:
            raise self.error(f"{shown} takes {size_text(size)}, past the limit of {size_text(MAX_ARRAY_BYTES)}")

    def _contents(self, file: BinaryIO, first: bytes, size: int) -> tuple[Any, bytes]:
        line = file.readline(_LONGEST_HEADER)
        header = json.loads(line)
        body_size = self.body_size(header)
        expected = len(first) + len(line) + body_size + _DIGEST_BYTES
        if size != expected:
            raise ValueError(f"it has {size:,} bytes, where its header calls for {expected:,}")
        body, digest = file.read(body_size), hashlib.sha256(first + line)
        digest.update(body)
        if digest.digest() != file.read(_DIGEST_BYTES):
            raise ValueError("its checksum does not match its contents")
        return header, body
