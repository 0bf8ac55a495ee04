"""The errors and warnings that streamlb raises. Each message gives the value, the rule and the remedy."""


class StreamlbError(Exception):
    """Base of every error that streamlb raises on purpose."""


class InputError(StreamlbError, ValueError):
    """An argument or a sample breaks a stated rule."""


class MemoryBudgetError(StreamlbError):
    """The state needs more bits than the budget allows."""


class StateOverflowError(StreamlbError, OverflowError):
    """A field's value lies outside the range of its format."""


class StateLeakError(StreamlbError):
    """Information would be carried somewhere other than in the declared bits."""


class StateNotFiniteError(StateLeakError, StateOverflowError):
    """A hook gave a field an infinity or a NaN, which no format holds."""


class StateIndexError(StateLeakError, IndexError):
    """A hook used an index that is out of range."""


class StateFieldError(StateLeakError, AttributeError):
    """A hook used a field that the layout lacks."""


class CompileError(StreamlbError):
    """The compiled engine was insisted on, and numba cannot compile the update."""


class CheckpointError(InputError):
    """A checkpoint cannot be read, or belongs to another algorithm."""


class Stopped(StreamlbError):
    """A run was told to stop before it finished."""


class StreamlbWarning(UserWarning):
    """Base of every warning that streamlb gives."""


class EngineWarning(StreamlbWarning):
    """An update could not be compiled, so it runs on the slower Python engine."""


class RoundingWarning(StreamlbWarning):
    """Rounding may have moved a field, or one of its entries, by more than a few percent."""


class ConvergenceWarning(StreamlbWarning):
    """An iteration used all its passes without converging."""
