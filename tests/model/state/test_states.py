"""`States`, whose number of values need not be a power of two."""

import pytest
from bitarray.util import int2ba

import streamlb as sl


class Climb(sl.MemoryBoundedAlgorithm):
    count: int
    overflow: str = "error"

    def layout(self, shape, n):
        return {"level": sl.States(self.count, overflow=self.overflow)}

    def update(self, state, x, step):
        state.level += int(x)

    def estimate(self, state, step):
        return state.level


@pytest.mark.parametrize("engine", ["python", "numba"])
def test_both_engines_hold_it_to_its_range(engine):
    assert Climb(count=18).run([1] * 17, engine=engine).state.to01() == "10001"
    with pytest.raises(sl.StateOverflowError, match="sample 17, outside its range 0 to 17; give it more states"):
        Climb(count=18).run([1] * 18, engine=engine)
    for count, level, s in [(18, 16, 5), (16, 14, 4), (1, 0, 0)]:
        run = Climb(count=count, overflow="saturate").run([-1, *[1] * 30, -1], engine=engine)
        assert (run.estimate, run.profile.s) == (level, s)


def test_only_its_own_codes_unpack():
    layout = sl.Layout({"none": sl.States(1), "level": sl.States(5), "flag": sl.Bits(())})
    for level in range(5):
        fields = {"none": 0, "level": level, "flag": 1}
        assert layout.pack(fields) == int2ba(2 * level + 1, 4)
        assert vars(layout.unpack(int2ba(2 * level + 1, 4))) == fields
    for level in range(5, 8):
        with pytest.raises(sl.InputError, match=r"States\(5\) never writes"):
            layout.unpack(int2ba(2 * level, 4))


def test_a_layout_counts_its_states():
    pair = sl.States(3, shape=2, overflow="saturate")
    assert eval(f"sl.{pair!r}") == pair
    assert sl.Layout({"pair": pair, "flag": sl.Bits(())}).states == 18
    assert sl.Layout({"flag": sl.Bits(())}).states is None


@pytest.mark.parametrize("count", [0, 2.5, "3", 2**60])
def test_a_bad_count_is_refused(count):
    with pytest.raises(sl.InputError, match="number of states"):
        sl.States(count)
