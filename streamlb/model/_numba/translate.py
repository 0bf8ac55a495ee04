"""Making plain methods and helper functions compilable, with no decorator.

`self` becomes a tuple of the numeric parameters, so changing one needs no new compilation. Other attributes,
globals and closure variables are resolved now, and each plain function among them is translated in turn.
"""

import operator
import random
import types as pytypes
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import compiler, errors, ir, ir_utils
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonRewrites, NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes

from .._leaks.bytecode import Place, mentions
from .._leaks.origins import module_of, within
from .._leaks.reach import Reach
from ..state.layout import Layout
from .arrays.checks import operand_for
from .arrays.flow import Flow
from .arrays.lowering import FuseArrays
from .explain import Site, explain, explain_site, sites_of
from .idioms import syntax, table, views
from .idioms.calls import TRANSLATED, UNKNOWN, Argument, Call
from .idioms.closures import inlining
from .idioms.finding import CallSite, Replacements
from .idioms.known import Known
from .idioms.products import product
from .idioms.sequences import beside
from .inference import ExactTyping
from .jit import is_kernel
from .kinds import BINARY, WideConstant, frozen, node_of, op_of, operator_of, statements_of, widen
from .lowering import HAS_BITS, CheckedLowering
from .objects import is_jitted
from .selftest import Extension, NotCompiled, attest, verify
from .state import assign

_RANDOM = (random.__name__, np.random.__name__)
_ARITHMETIC = (operator.iadd, operator.isub, operator.imul)
_REDUCING = (operator.mod, operator.floordiv, operator.rshift, operator.and_)
_GROWING = (operator.mul, operator.lshift, operator.pow)


class Subject(NamedTuple):
    """The algorithm whose `update` is to be compiled."""

    algorithm: Any
    parameters: list[str]
    """The attributes that the loop passes as `self`, in order."""
    reach: Reach
    """All else that `update` depends on."""
    layout: Layout
    hooks: tuple[str, ...] = ("update",)
    """The methods that the loop calls."""


class Translator:
    """Translates the functions of one algorithm. The `delegated` calls are left to their libraries."""

    def __init__(self, subject: Subject, tag: str, delegated: set[CallSite]) -> None:
        self.algorithm, self.parameters, self.reach, self.layout, self.hooks = subject
        self.constants: list[Any] = []
        """Arrays whose addresses are compiled in, and which must therefore live as long as the code."""
        self.failures: dict[Any, NotCompiled] = {}
        """For the Python function behind each translated one, why it last failed to compile."""
        self.delegated, self.untyped = delegated, set[CallSite]()
        """`untyped` gathers the calls that did not compile, and could be delegated."""
        self._tag = tag
        self._done: dict[tuple[Any, ...], Any] = {}

    @property
    def files(self) -> set[str]:
        """The files of the user's functions that have been met so far."""
        return {function.__code__.co_filename for function, *_ in self._done if function not in TRANSLATED}

    def verify(self) -> None:
        """Raise `Unsupported` unless our extensions took effect in all that has been compiled."""
        verify(self._done.values())

    def blame(self, function: Any, error: Exception, site: Site | None) -> None:
        """Note why a translated function did not compile. If it calls another that did not, that one's reason holds."""
        callee = site and self.plain_function(getattr(site.subject, "__func__", site.subject))
        forms = [
            form.py_func for (plain, *_), form in self._done.items() if plain is callee and plain not in TRANSLATED
        ]
        if inner := next((self.failures[form] for form in forms if form in self.failures), None):
            self.failures[function] = inner
        elif site and isinstance(error, errors.TypingError):
            self.failures[function] = explain_site(error, site, Place(error.loc.filename, error.loc.line))
        else:
            self.failures[function] = explain(error, function.__code__, self.files)

    def plain_function(self, value: Any) -> pytypes.FunctionType | None:
        """The Python function behind `value`, if it is one that must be translated.

        One that the user compiled is translated afresh, since it may have frozen a global since edited.
        """
        if is_jitted(value) and not is_kernel(value):
            value = value.py_func
        is_plain = isinstance(value, pytypes.FunctionType) and (value in TRANSLATED or not self.reach.is_library(value))
        return value if is_plain else None

    def translate(
        self, function: pytypes.FunctionType, self_at: int | None = None, owner: Any = None, outermost: bool = False
    ) -> Any:
        """A compilable form of `function`, whose argument number `self_at` is the object `owner`.

        The `outermost` form is called once in a step, and the step ends when it returns.
        """
        key = function, self_at, id(owner), outermost
        if key not in self._done:
            used = {chain[0] for chain in mentions(function.__code__).chains} & function.__globals__.keys()
            names = {name: function.__globals__[name] for name in used} | {"__name__": __name__}
            code = syntax.simplified(function.__code__, names)
            defaults = tuple(frozen(v) if type(v) is int else v for v in function.__defaults__ or ())
            copy = pytypes.FunctionType(code, names | syntax.HELPERS, None, defaults, function.__closure__)
            copy.__kwdefaults__ = function.__kwdefaults__
            # Machine code is linked by name, and a name must never stand for two bodies.
            copy.__qualname__ = f"{function.__name__}_{self._tag}_{len(self._done)}"
            pipeline: Any = type("Pipeline", (_Pipeline,), {"translator": self, "bound": (self_at, owner)})
            pipeline.is_outermost = outermost
            options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": True}
            self._done[key] = numba.njit(
                pipeline_class=pipeline, fastmath=False, boundscheck=True, error_model="numpy", **options
            )(copy)
        return self._done[key]


class _Rewriter:
    """Rewrites one function's intermediate form."""

    def __init__(self, state: Any) -> None:
        function_ir, translator, (self_at, owner) = state.func_ir, state.pipeline.translator, state.pipeline.bound
        self.ir, self.translator, self.owner = function_ir, translator, owner
        self.algorithm, self.scope = translator.algorithm, next(iter(self.ir.blocks.values())).scope
        self.known = Known(function_ir, self.algorithm, translator.parameters, self_at, owner)
        statements = self.known.places
        arguments = (s for s in statements if isinstance(s, ir.Assign) and isinstance(s.value, ir.Arg))
        self.self_variable = next((s.target for s in arguments if s.value.index == self_at), None)
        self.widened: set[ir.Expr] = set()
        """Products that are later reduced, as in `(a * x + b) % p`, and so are worth computing past 64 bits."""
        for statement in statements:
            if isinstance(statement, ir.Assign) and operator_of(statement.value) in _REDUCING:
                self._widen_products(statement.value, set())
        aliases = views.Aliases(self.known, state.args, state.pipeline.is_outermost)
        self.replaced = Replacements(self.known, aliases, translator.delegated)
        views_assigned = filter(self._may_assign_view, statements)
        self.aliased = {s for s in views_assigned if aliases.between(s.value, s) is not views.Alias.UNSEEN}
        """The assignments to fields after which a copy could be told from a view."""
        self.body: list[Any] = []
        """The new statements of the block in hand."""

    def _may_assign_view(self, statement: Any) -> bool:
        declared = self.translator.layout.formats.get(statement.attr) if isinstance(statement, ir.SetAttr) else None
        if not (declared and declared.shape):
            return False
        return any(op_of(origin) not in BINARY for origin in self.known.origins(statement.value))

    def _widen_products(self, expr: ir.Expr, seen: set[str]) -> None:
        for origin in self.known.origins(expr.lhs, seen) + self.known.origins(expr.rhs, seen):
            if operator_of(origin) in _GROWING:
                self.widened.add(origin)
            if operator_of(origin) not in (None, *_REDUCING):
                self._widen_products(origin, seen)

    def _is_integer_field(self, variable: ir.Var) -> bool:
        """Whether a variable looks like `state.counts` or `state.counts[j]`."""
        node = self.known.values(variable)[0]
        if op_of(node) == "getitem":
            return self._is_integer_field(node.value)
        declared = self.translator.layout.formats.get(node.attr) if op_of(node) == "getattr" else None
        return declared is not None and declared.dtype is not np.float64

    def _variable(self, operand: Any, loc: ir.Loc) -> ir.Var:
        """A variable that holds an operand of a `Call`. Any statements that compute it are added to the block."""
        if isinstance(operand, Argument | ir.Var):
            return operand.variable if isinstance(operand, Argument) else operand
        if isinstance(operand, Call):
            node = self._expression(operand, loc)
        else:
            node = ir.Const(operand, loc) if isinstance(operand, str | None) else ir.Global("constant", operand, loc)
        self.body.append(ir.Assign(node, variable := self.scope.redefine("$operand", loc), loc))
        return variable

    def _expression(self, call: Call, loc: ir.Loc) -> ir.Expr:
        operands = [self._variable(operand, loc) for operand in call.operands]
        if call.function is tuple:
            return ir.Expr.build_tuple(operands, loc)
        return ir.Expr.call(self._variable(self._compilable(call.function), loc), operands, (), loc)

    def _compilable(self, ours: Any) -> Any:
        return self.translator.translate(ours) if ours in TRANSLATED else ours

    def _call(self, call: ir.Expr) -> ir.Expr:
        """A call of one of the user's functions or methods goes to its translation."""
        callee, arguments = self.known(call.func), list(call.args)
        if callable(callee) and self.translator.plain_function(type(callee).__call__):
            callee = callee.__call__
        method = isinstance(callee, pytypes.MethodType)
        function = self.translator.plain_function(callee.__func__ if method else callee)
        if function is None:
            return call
        self_at: int | None
        if method:  # any object but the algorithm is constant through and through, so nothing need be passed
            self_at, owner = 0, callee.__self__
            arguments.insert(0, self.self_variable if owner is self.algorithm else self._variable(None, call.loc))
        else:
            places = (at for at, given in enumerate(arguments) if self.known(given) is self.owner is not None)
            self_at, owner = next(((at, self.owner) for at in places), (None, None))
        target = self._variable(self.translator.translate(function, self_at, owner), call.loc)
        return ir.Expr.call(target, arguments, call.kws, call.loc, vararg=call.vararg)

    def _binary(self, node: ir.Expr) -> ir.Expr:
        loc, takes_arrays = node.loc, node.fn is not operator.contains
        if takes_arrays and self.replaced.is_list(node.rhs):
            node.rhs = self._variable(Call(beside, node.lhs, node.rhs), loc)
        elif takes_arrays and node.op == "binop" and self.replaced.is_list(node.lhs):
            node.lhs = self._variable(Call(beside, node.rhs, node.lhs), loc)
        if node.fn in _ARITHMETIC and self._is_integer_field(node.lhs):
            node.rhs = self._variable(Call(operand_for, node.lhs, node.rhs), loc)
        if node in self.widened:
            node.lhs = self._variable(Call(widen, node.lhs), loc)
        return self._expression(Call(product, node.lhs, node.rhs), loc) if node.fn is operator.matmul else node

    def _attribute(self, node: ir.Expr) -> Any:
        place = self.replaced.place_in_result(node)
        if self.known(node.value) is self.algorithm and node.attr in self.translator.parameters:
            place = self.translator.parameters.index(node.attr)
        if place is not None:
            return ir.Expr.static_getitem(node.value, place, self._variable(place, node.loc), node.loc)
        return node.value if node in self.replaced.methods else node

    def _value(self, node: Any) -> Any:
        if isinstance(node, ir.Arg | ir.Var | ir.Const):
            return node
        if (value := self.known(node)) is not UNKNOWN:
            return self._constant(node, value)
        if node in self.replaced.calls:
            return self._expression(self.replaced.calls[node], node.loc)
        if op_of(node) in BINARY:
            return self._binary(node)
        if op_of(node) == "getattr":
            return self._attribute(node)
        return self._call(node) if op_of(node) == "call" else node

    def _constant(self, node: Any, value: Any) -> Any:
        """What stands for a node whose value is settled before running."""
        operation = op_of(node)
        owner = self.known(node.value) if operation == "getattr" else None
        if _within_random(value):
            raise errors.TypingError("a generator that keeps its own state cannot be compiled", loc=node.loc)
        if node in self.replaced.dtypes:
            return ir.Global(value.__name__, np.dtype(value).type, node.loc)
        if ours := table.stand_in(value):
            return ir.Global(value.__name__, self._compilable(ours), node.loc)
        if table.has_idiom(value) or node in self.replaced.bypassed:  # dropped if all its uses are replaced
            return ir.Global(getattr(value, "__name__", "constant"), value, node.loc)
        if isinstance(owner, pytypes.ModuleType) and self.translator.reach.is_library(owner):
            return node
        if isinstance(value, pytypes.MethodType) and not self.translator.plain_function(value.__func__):
            raise errors.TypingError(f"the method {value.__qualname__} cannot be compiled", loc=node.loc)
        function = self.translator.plain_function(value)
        value = self.translator.translate(function) if function else frozen(value)
        self.translator.constants.append(value)
        if value is None or isinstance(value, bool | str):
            return ir.Const(value, node.loc)
        return ir.Global(
            node.attr if operation == "getattr" else "constant" if operation else node.name, value, node.loc
        )

    def rewrite(self) -> None:
        for block in self.ir.blocks.values():
            self.body = []
            for statement in block.body:
                node, loc = node_of(statement), statement.loc
                if index := self.replaced.index(node):
                    node.index = self._variable(index, loc)
                if statement in self.aliased:
                    self._variable(Call(views.require_contiguous, statement.value), loc)
                if isinstance(statement, ir.SetAttr):
                    self._variable(Call(assign, statement.target, statement.attr, statement.value), loc)
                elif isinstance(statement, ir.Assign):
                    self.body.append(ir.Assign(self._value(node), statement.target, loc))
                else:
                    self.body.append(statement)
            block.body = self.body
        self._drop_unused_objects()
        self.ir._definitions = ir_utils.build_definitions(self.ir.blocks)

    def _drop_unused_objects(self) -> None:
        """Classes, modules and methods that were only looked through have no compiled form."""
        needed = Flow(self.ir).needed()
        for statement in statements_of(self.ir):
            if not (isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Global | ir.FreeVar)):
                continue
            held = statement.value.value
            if statement.target.name not in needed:
                statement.value = ir.Const(None, statement.loc)
            elif isinstance(held, pytypes.ModuleType) and not self.translator.reach.is_library(held):
                # numba would keep what it first found there, whatever was edited later.
                raise errors.TypingError("a module cannot be passed around; pass its attributes", loc=statement.loc)


def _is_wide(value: Any) -> bool:
    return isinstance(value, WideConstant) or (isinstance(value, tuple) and any(map(_is_wide, value)))


def _within_random(value: Any) -> bool:
    return within(module_of(value if isinstance(value, pytypes.ModuleType) else type(value)), _RANDOM)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translate(InlineClosureLikes):
    """Translates a function once its inner functions are inlined."""

    _name = "streamlb_translate"

    def run_pass(self, state: Any) -> bool:
        with inlining(state.func_ir):
            super().run_pass(state)
        rewriter = _Rewriter(state)
        state.pipeline.sites = sites_of(rewriter.known)
        state.pipeline.delegable = rewriter.replaced.delegable()
        rewriter.rewrite()
        state.metadata[HAS_BITS] = state.pipeline.translator.layout.has_bits
        state.typingctx.refresh()  # the idioms have registered new functions
        attest(state.metadata, Extension.TRANSLATION)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _InferTypes(NopythonTypeInference):
    """Makes large constants wide first. That must come this late, since numba makes new ones as it prunes branches."""

    _name = "streamlb_infer_types"

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                if isinstance(statement.value, ir.Const) and _is_wide(value := frozen(statement.value.value)):
                    statement.value = ir.Global("constant", value, statement.loc)
        attest(state.metadata, Extension.LARGE_CONSTANTS)
        try:
            return bool(super().run_pass(state))
        except errors.TypingError as error:
            state.pipeline.site = next((site for loc, site in state.pipeline.sites if loc is error.loc), None)
            state.pipeline.translator.untyped |= {site for loc, site in state.pipeline.delegable if loc is error.loc}
            raise


class _Pipeline(compiler.Compiler):
    """numba's usual passes, with the translation and the extra checks."""

    translator: Translator
    bound: tuple[int | None, Any]
    is_outermost: bool
    sites: list[tuple[ir.Loc, Site | None]]
    delegable: list[tuple[ir.Loc, CallSite]]
    site: Site | None = None
    """The operation that could not be typed."""

    def compile_extra(self, function: Any) -> Any:
        try:
            # Compiled code raises where Python does not, to hand a sample over, and carries on where Python raises.
            if line := syntax.handler_line(function.__code__):
                raise errors.UnsupportedError(f'it handles errors. File "{function.__code__.co_filename}", line {line}')
            return super().compile_extra(function)
        except Exception as error:
            self.translator.blame(function, error, self.site)
            raise

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = {NativeLowering: CheckedLowering, NopythonRewrites: FuseArrays, NopythonTypeInference: _InferTypes}
        ours[InlineClosureLikes] = _Translate
        passes.passes = [(ours.get(step, step), text) for step, text in passes.passes]
        self.state.typingctx = ExactTyping(self.state.typingctx, self.state.metadata)
        passes.finalize()
        return [passes]
