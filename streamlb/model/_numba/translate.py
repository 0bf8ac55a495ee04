"""Making plain methods and helper functions compilable, with no decorator.

`self` becomes a tuple of the numeric parameters, so changing one needs no new compilation. Other attributes,
globals and closure variables are resolved now, and each plain function among them is translated in turn.
"""

import operator
import random
import types as pytypes
from typing import Any

import numba
import numpy as np
from numba.core import compiler, errors, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NativeLowering, NopythonRewrites, NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes

from .._leaks.bytecode import Place, mentions
from .._leaks.origins import module_of, within
from .._leaks.reach import Reach
from ..state.layout import Layout
from .arrays.lowering import FuseArrays
from .explain import Site, explain, explain_site, sites_of
from .idioms import syntax, table, views
from .idioms.calls import TRANSLATED, UNKNOWN, Argument, Call
from .idioms.closures import InlineClosures
from .idioms.finding import CallSite, Replacements
from .idioms.known import Known
from .idioms.products import product
from .idioms.sequences import beside
from .inference import ExactTyping
from .jit import is_kernel
from .kinds import BINARY, WideConstant, frozen, op_of, operator_of, statements_of, widen
from .lowering import HAS_BITS, CheckedLowering
from .objects import is_jitted
from .selftest import Extension, NotCompiled, attest, verify
from .state import assign, operand_for

_RANDOM = (random.__name__, np.random.__name__)
_ARITHMETIC = (operator.iadd, operator.isub, operator.imul)
_REDUCING = (operator.mod, operator.floordiv, operator.rshift, operator.and_)
_GROWING = (operator.mul, operator.lshift, operator.pow)


class Translator:
    """Translates the functions of one algorithm.

    `parameters` names the entries of the `self` tuple, and `delegated` the calls that are left to their libraries.
    """

    def __init__(
        self, algorithm: Any, parameters: list[str], reach: Reach, tag: str, layout: Layout, delegated: set[CallSite]
    ) -> None:
        self.algorithm, self.parameters, self.reach, self.layout = algorithm, parameters, reach, layout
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
        self.ir._definitions = ir_utils.build_definitions(self.ir.blocks)
        self.algorithm, self.scope = translator.algorithm, next(iter(self.ir.blocks.values())).scope
        self.known = Known(function_ir, self.algorithm, translator.parameters, self_at, owner)
        self.statements = statements_of(self.ir)
        arguments = (s for s in self.statements if isinstance(s, ir.Assign) and isinstance(s.value, ir.Arg))
        self.self_variable = next((s.target for s in arguments if s.value.index == self_at), None)
        self.widened: set[ir.Expr] = set()
        """Products that are later reduced, as in `(a * x + b) % p`, and so are worth computing past 64 bits."""
        for statement in self.statements:
            if isinstance(statement, ir.Assign) and operator_of(statement.value) in _REDUCING:
                self._widen_products(statement.value, set())
        aliases = views.Aliases(self.ir.blocks, self.known, state.args, state.pipeline.is_outermost)
        self.replaced = Replacements(self.statements, self.known, aliases, translator.delegated)
        views_assigned = filter(self._may_assign_view, self.statements)
        self.aliased = {id(s) for s in views_assigned if aliases.between(s.value, s) is not views.Alias.UNSEEN}
        """The assignments to fields after which a copy could be told from a view."""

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
        node = self.ir._definitions[variable.name][0]
        if op_of(node) == "getitem":
            return self._is_integer_field(node.value)
        declared = self.translator.layout.formats.get(node.attr) if op_of(node) == "getattr" else None
        return declared is not None and declared.dtype is not np.float64

    def _constant(self, value: Any, near: Any, body: list[Any]) -> ir.Var:
        variable = near.scope.redefine("$constant", near.loc)
        node = ir.Const(value, near.loc) if isinstance(value, str | None) else ir.Global("constant", value, near.loc)
        body.append(ir.Assign(node, variable, near.loc))
        return variable

    def _applied(self, function: Any, arguments: list[ir.Var], body: list[Any]) -> ir.Var:
        near = arguments[0]
        call = ir.Expr.call(self._constant(function, near, body), arguments, (), near.loc)
        body.append(ir.Assign(call, variable := near.scope.redefine("$applied", near.loc), near.loc))
        return variable

    def _emitted(self, call: Call, at: Any, body: list[Any]) -> ir.Expr:
        """The expression for a call in place of the node `at`. What it needs first is added to `body`."""
        near, operands = ir.Var(self.scope, "", at.loc), []
        for operand in call.operands:
            if isinstance(operand, Call):
                operands.append(near.scope.redefine("$operand", at.loc))
                body.append(ir.Assign(self._emitted(operand, at, body), operands[-1], at.loc))
            else:
                is_given = isinstance(operand, Argument)
                operands.append(operand.variable if is_given else self._constant(operand, near, body))
        if call.function is tuple:
            return ir.Expr.build_tuple(operands, at.loc)
        function = self.translator.translate(call.function) if call.function in TRANSLATED else call.function
        return ir.Expr.call(self._constant(function, near, body), operands, (), at.loc)

    def _call(self, call: ir.Expr, near: ir.Var, body: list[Any]) -> ir.Expr:
        callee, arguments = self.known(call.func), list(call.args)
        origin = self.known.origins(call.func)[0]
        name = origin.attr if op_of(origin) == "getattr" else None
        if callee is np.argsort or (name == "argsort" and callee is UNKNOWN):
            stable = dict(call.kws) | {"kind": self._constant("mergesort", near, body)}
            return ir.Expr.call(call.func, arguments, list(stable.items()), call.loc)
        if callable(callee) and self.translator.plain_function(type(callee).__call__):
            callee = callee.__call__
        method = isinstance(callee, pytypes.MethodType)
        function = self.translator.plain_function(callee.__func__ if method else callee)
        if function is None:
            return call
        self_at: int | None
        if method:  # any object but the algorithm is constant through and through, so nothing need be passed
            self_at, owner = 0, callee.__self__
            arguments.insert(0, self.self_variable if owner is self.algorithm else self._constant(None, near, body))
        else:
            places = (at for at, given in enumerate(arguments) if self.known(given) is self.owner is not None)
            self_at, owner = next(((at, self.owner) for at in places), (None, None))
        target = self._constant(self.translator.translate(function, self_at, owner), near, body)
        return ir.Expr.call(target, arguments, call.kws, call.loc, vararg=call.vararg)

    def _value(self, statement: ir.Assign, body: list[Any]) -> Any:
        node, near = statement.value, statement.target
        if isinstance(node, ir.Arg | ir.Var | ir.Const):
            return node
        operation, value = op_of(node), self.known(node)
        owner = self.known(node.value) if operation == "getattr" else None
        if value is UNKNOWN:
            if operation and node in self.replaced.calls:
                return self._emitted(self.replaced.calls[node], node, body)
            place = self.replaced.place_in_result(node) if operation == "getattr" else None
            if owner is self.algorithm and node.attr in self.translator.parameters:
                place = self.translator.parameters.index(node.attr)
            if place is not None:
                return ir.Expr.static_getitem(node.value, place, self._constant(place, near, body), node.loc)
            if operation in BINARY and self.replaced.is_list(node.rhs) and node.fn is not operator.contains:
                node.rhs = self._applied(beside, [node.lhs, node.rhs], body)
            elif operation == "binop" and self.replaced.is_list(node.lhs) and node.fn is not operator.contains:
                node.lhs = self._applied(beside, [node.rhs, node.lhs], body)
            if operation == "inplace_binop" and node.fn in _ARITHMETIC and self._is_integer_field(node.lhs):
                node.rhs = self._applied(operand_for, [node.lhs, node.rhs], body)
            if operation and node in self.widened:
                node.lhs = self._applied(widen, [node.lhs], body)
            if operation and node in self.replaced.methods:
                return node.value
            if operation == "binop" and node.fn is operator.matmul:
                return ir.Expr.call(self._constant(product, near, body), [node.lhs, node.rhs], (), node.loc)
            return self._call(node, near, body) if operation == "call" else node
        if _within_random(value):
            raise errors.TypingError("a generator that keeps its own state cannot be compiled", loc=node.loc)
        if id(node) in self.replaced.dtypes:
            return ir.Global(value.__name__, np.dtype(value).type, node.loc)
        if ours := table.stand_in(value):
            return ir.Global(value.__name__, self.translator.translate(ours) if ours in TRANSLATED else ours, node.loc)
        if table.has_idiom(value) or id(node) in self.replaced.bypassed:  # dropped if all its uses are replaced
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
        changes = {}
        for label, block in self.ir.blocks.items():
            body: list[Any] = []
            for statement in block.body:
                indexing = statement.value if isinstance(statement, ir.Assign) else statement
                if index := self.replaced.index(indexing):
                    indexing.index = self.scope.redefine("$index", statement.loc)
                    body.append(ir.Assign(self._emitted(index, statement, body), indexing.index, statement.loc))
                if isinstance(statement, ir.SetAttr):
                    near = statement.target
                    if id(statement) in self.aliased:
                        self._applied(views.require_contiguous, [statement.value], body)
                    arguments = [near, self._constant(statement.attr, near, body), statement.value]
                    call = ir.Expr.call(self._constant(assign, near, body), arguments, (), statement.loc)
                    statement = ir.Assign(call, near.scope.redefine("$assigned", near.loc), statement.loc)
                elif isinstance(statement, ir.Assign):
                    statement = ir.Assign(self._value(statement, body), statement.target, statement.loc)
                body.append(statement)
            changes[label] = body
        for label, body in changes.items():
            self.ir.blocks[label].body = body
        self._drop_unused_objects()
        self.ir._definitions = ir_utils.build_definitions(self.ir.blocks)

    def _drop_unused_objects(self) -> None:
        """Classes, modules and methods that were only looked through have no compiled form."""
        statements = statements_of(self.ir)
        self.ir._definitions, read = ir_utils.build_definitions(self.ir.blocks), set[str]()
        for used in (s.value if isinstance(s, ir.Assign) else s for s in statements):
            for variable in used.list_vars() if isinstance(used, ir.Inst) else ():
                self.known.origins(variable, read)
        for statement in statements:
            if not (isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Global | ir.FreeVar)):
                continue
            held = statement.value.value
            if statement.target.name not in read:
                statement.value = ir.Const(None, statement.loc)
            elif isinstance(held, pytypes.ModuleType) and not self.translator.reach.is_library(held):
                # numba would keep what it first found there, whatever was edited later.
                raise errors.TypingError("a module cannot be passed around; pass its attributes", loc=statement.loc)


def _is_wide(value: Any) -> bool:
    return isinstance(value, WideConstant) or (isinstance(value, tuple) and any(map(_is_wide, value)))


def _within_random(value: Any) -> bool:
    return within(module_of(value if isinstance(value, pytypes.ModuleType) else type(value)), _RANDOM)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Translate(FunctionPass):
    _name = "streamlb_translate"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        rewriter = _Rewriter(state)
        state.pipeline.sites = sites_of(state.func_ir, rewriter.known)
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
        passes.add_pass_after(_Translate, InlineClosureLikes)
        ours = {NativeLowering: CheckedLowering, NopythonRewrites: FuseArrays, NopythonTypeInference: _InferTypes}
        ours[InlineClosureLikes] = InlineClosures
        passes.passes = [(ours.get(step, step), text) for step, text in passes.passes]
        self.state.typingctx = ExactTyping(self.state.typingctx, self.state.metadata)
        passes.finalize()
        return [passes]
