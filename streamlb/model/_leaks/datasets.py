"""Digests of arrays and of open data sets, taken a block at a time so that a large one needs little memory."""

import hashlib
import math
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .libraries import FileStamp

_BLOCK_BYTES = 2**22
_LARGEST_READ = 2**26
"""A data set of more bytes than this is known by the stamps of its files, where those can be trusted."""


def is_a(value: Any, module: str, *names: str) -> bool:
    """`isinstance` for the classes of a library that may not be installed, and is slow to import."""
    kinds = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(issubclass(type(value), kind) for kind in kinds if kind)


def _blocks(array: Any) -> Iterator[np.ndarray]:
    """The entries of anything that slices like an array, in an order that depends only on its shape and type."""
    shape, room = array.shape, max(1, _BLOCK_BYTES // max(1, array.dtype.itemsize))
    if math.prod(shape) <= room:
        yield np.asarray(array[...])
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= room)
    rows = room // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], rows):
            yield np.asarray(array[*outer, start : start + rows])


def array_digest(array: Any) -> bytes:
    """Identifies the entries of a NumPy, h5py or zarr array."""
    total = hashlib.sha256()
    for block in _blocks(array):
        if block.dtype.hasobject:
            total.update(pickle.dumps(block.tolist(), protocol=5))
        else:
            total.update(np.ascontiguousarray(block).reshape(-1).view(np.uint8).data)
    return total.digest()


def is_dataset(value: Any) -> bool:
    """Whether `value` is an open npz file, or an array or group of h5py's or zarr's."""
    return (
        isinstance(value, np.lib.npyio.NpzFile)
        or is_a(value, "h5py", "Dataset", "Group")
        or is_a(value, "zarr", "Array", "Group")
    )


def is_read_only(dataset: Any) -> bool:
    if isinstance(dataset, np.lib.npyio.NpzFile):
        return True
    return bool(dataset.file.mode == "r" if is_a(dataset, "h5py", "HLObject") else dataset.read_only)


def same_dataset(first: Any, second: Any) -> bool:
    """Whether two handles lead to one h5py or zarr array."""
    if not hasattr(type(second), "chunks"):  # both kinds have this, and the other tests are slow
        return False
    if all(is_a(handle, "zarr", "Array") for handle in (first, second)):
        return (str(first.store), first.path) == (str(second.store), second.path)
    return all(is_a(handle, "h5py", "Dataset") for handle in (first, second)) and bool(first == second)


def _stamps(array: Any) -> list[FileStamp] | None:
    """The stamps of the files that hold the whole of an h5py or zarr array, if no write can be on its way to them."""
    if is_a(array, "h5py", "Dataset"):
        file = array.file
        in_one_file = file.driver == "sec2" and not (array.is_virtual or array.external)
        return [FileStamp.of(os.fstat(file.id.get_vfd_handle()))] if in_one_file and file.mode == "r" else None
    if is_a(array.store, "zarr.storage", "LocalStore"):
        return [FileStamp.of(path.stat()) for path in sorted((array.store.root / array.path).rglob("*"))]
    return None


def dataset_contents(dataset: Any) -> Any:
    """What stands for the contents of an open data set. A group gives its members, which are yet to be read."""
    if isinstance(dataset, np.lib.npyio.NpzFile):
        return [(member.filename, member.file_size, member.CRC) for member in dataset.zip.infolist()]  # type: ignore[union-attr]
    attributes = sorted(dataset.attrs.items())
    if not hasattr(dataset, "shape"):
        return attributes, [(name, dataset[name]) for name in sorted(dataset)]
    stamps = _stamps(dataset) if dataset.nbytes > _LARGEST_READ else None
    entries = (dataset.name, stamps) if stamps else array_digest(dataset)
    return attributes, dataset.shape, str(dataset.dtype), entries
