"""The counter-based Gaussian generator."""

import numba
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from streamlb.problems.gaussian import box_muller, normals, philox

KEY = np.uint64(2027)


@pytest.mark.parametrize(
    ("key", "position", "stream", "expected"),
    [  # the known answers published with Random123
        (0, 0, 0, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (2**64 - 1, 2**64 - 1, 2**64 - 1, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E, "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_philox_known_answers(key, position, stream, expected):
    words = philox(*map(np.uint64, (key, position, stream)))
    assert " ".join(f"{word:08x}" for word in words) == expected


def test_box_muller_is_accurate_out_to_the_far_tail():
    transform = numba.njit(lambda a, b: [box_muller(a[j], b[j]) for j in range(a.size)])
    first = np.unique(np.geomspace(1, 2**31, 3000).astype(np.uint32)) - np.uint32(1)
    second = np.random.default_rng(0).integers(0, 2**32, first.size, dtype=np.uint32)
    pairs = np.abs(np.array(transform(first, second), float))
    radius = np.sqrt(-2 * np.log((first + 0.5) / 2**32))
    angle = np.abs(((second.view(np.int32) >> 2) + 0.5) * np.pi / 2**31)
    np.testing.assert_allclose(np.sort(pairs), (radius * [np.sin(angle), np.cos(angle)]).T, rtol=1e-6)
    assert 6.76 < radius.max() < 6.77


@pytest.mark.slow
def test_distribution_moments_and_tails():
    n, counts, moments = 2**26, 0, 0
    edges = np.array([0, 1, 2, 3, 4, 4.5, 5])
    for part in range(16):
        z = normals(KEY, part, part + 1, n // 16)[0]
        far = z[np.abs(z) > 1]
        counts += np.array([[(side > edge).sum() for edge in edges[1:]] for side in (far, -far)])
        square = z * z
        moments += np.array([z.sum(), square.sum(), square @ z, square @ square]) / n
    expected = n * scipy.stats.norm.sf(edges[1:])
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 3.5
    assert np.abs((moments - [0, 1, 0, 3]) / np.sqrt(np.array([1, 2, 15, 96]) / n)).max() < 3.5
    assert scipy.stats.kstest(z[: 2**20], "norm").pvalue > 0.01


@pytest.mark.parametrize("power", [1, 2])
def test_entries_samples_streams_and_keys_are_independent(power):
    n = 4096
    table = normals(KEY, 0, n, 1024) ** power  # a row spans two tiles, so every pairing within a tile is here
    assert np.abs(np.corrcoef(table.T) - np.eye(1024)).max() < 6 / np.sqrt(n)
    others = [
        normals(KEY, 0, n, 64),
        normals(KEY, 1, n + 1, 64),
        normals(KEY, 2**32, 2**32 + n, 64),
        normals(KEY, 2**35, 2**35 + n, 64),  # the counter's low word wraps here
        normals(KEY, 0, n, 64, stream=1),
        normals(KEY + np.uint64(1), 0, n, 64),
    ]
    together = np.corrcoef([other.ravel() ** power for other in others])
    assert np.abs(together - np.eye(len(others))).max() < 4 / np.sqrt(64 * n)


@given(st.integers(0, 2**40), st.integers(1, 700), st.integers(1, 6), st.integers(1, 6))
def test_rows_do_not_depend_on_the_block(start, width, before, after):
    options = {"weights": np.array([0.5, 0.0, -2.0]), "mean": np.arange(width, dtype=float)}
    block = normals(KEY, start, start + before + after, width, **options)
    assert np.array_equal(block[before:], normals(KEY, start + before, start + before + after, width, **options))
    first, third = (normals(KEY, start, start + before + after, width, stream=stream) for stream in (0, 2))
    np.testing.assert_allclose(block, options["mean"] + 0.5 * first - 2 * third, atol=1e-12)
