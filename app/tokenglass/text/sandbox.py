"""Jinja's sandbox keeps a template away from Python. This one also keeps it within a budget."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from types import GeneratorType
from typing import Any, cast

from jinja2 import Template, nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from tokenglass.text.budget import Budget
from tokenglass.text.growth import bound

# Jinja also tries filters while it compiles. They fail then, for want of a budget, and so are left for the rendering.
_budget: ContextVar[Budget] = ContextVar("budget")

# These do not read through their subject, so a long chat costs them nothing more.
_QUICK = {"length", "count", "first", "last", "default", "d", "attr"}
_READING_TESTS = {
    "in",
    "eq",
    "equalto",
    "==",
    "ne",
    "!=",
    "lt",
    "<",
    "le",
    "<=",
    "gt",
    ">",
    "ge",
    ">=",
    "lower",
    "upper",
}
# A filter can be written in Python, which reads a text more slowly than an operator does.
_FILTER_EFFORT = 8
_JINJAS_OWN = ("_loop_vars", "_block_vars")
_BLOCKS = (nodes.For, nodes.Macro, nodes.CallBlock, nodes.Block)


class BudgetedEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(optimized=False, finalize=_charge, **options)
        del self.globals["lipsum"]
        self.globals |= {"namespace": _Namespace, "range": _range}
        for name, function in {**self.filters, **filters}.items():
            self.filters[name] = function if name in _QUICK else _budgeted(name, function)
        tests: dict[str, Any] = self.tests
        tests |= {name: _budgeted(name, tests[name]) for name in _READING_TESTS}
        tests |= {name: _budgeted("%", tests[name]) for name in ("odd", "even", "divisibleby")}
        self.filters |= {"$charge": _charge, "$spend": _spend}

    def compile_budgeted(self, source: str) -> Template:
        tree = self.parse(source)
        _instrument(tree)
        tree.set_environment(self)
        return self.from_string(tree)

    @staticmethod
    def render(template: Template, budget: Budget, variables: Mapping[str, Any]) -> str:
        token = _budget.set(budget)
        try:
            return template.render(variables)
        finally:
            _budget.reset(token)

    @staticmethod
    def concat(texts: Iterable[str]) -> str:
        """Jinja joins the output with this, and also that of each macro and block."""
        return _budget.get().join(iter(texts))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = _budget.get()
        if operator in ("*", "**", "%"):
            budget.allow(bound(operator, left, [right], budget.size))
        return budget.charge(self.binop_table[operator](left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        budget = _budget.get()
        budget.spend(2 + len(arguments) + len(keywords))
        name = getattr(function, "__name__", "")
        if isinstance(function, Macro):  # It pays for its own body.
            return super().call(context, function, *arguments, **keywords)
        if name == "join":
            arguments = tuple(map(_listed, arguments))
        given = budget.charge([*arguments, *(value for key, value in keywords.items() if key not in _JINJAS_OWN)])
        if name != "get":
            # The sandbox hands out a wrapper in place of `str.format`.
            subject = budget.charge(getattr(getattr(function, "__wrapped__", function), "__self__", None))
            subject, given = (given[0], [subject]) if name == "join" and given else (subject, given)
            budget.allow(bound(str(name), subject, given, budget.size))
        return budget.charge(super().call(context, function, *arguments, **keywords))


def _range(*limits: int) -> range:
    """Jinja's own limit would be reported as the template's refusal."""
    numbers = range(*limits)
    _budget.get().allow(len(numbers))
    return numbers


class _Namespace(Namespace):
    """The one value that a template can change. Printed in full, a nest of them could be of any size."""

    def __repr__(self) -> str:
        return "<Namespace>"


def _budgeted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = int(hasattr(function, "jinja_pass_arg"))  # Jinja passes such a filter its context first.

    @functools.wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        budget = _budget.get()
        subject, *others = arguments[skipped:]
        if name == "join":
            subject = _listed(subject)
        given = [*others, *keywords.values()]
        budget.charge(subject, _FILTER_EFFORT), budget.charge(given)
        if keywords and name == "replace":
            given.append(None)  # The order of the arguments is not known, so the looser bound applies.
        budget.allow(bound(name, str(subject) if name in ("replace", "format") else subject, given, budget.size))
        result = function(*arguments[:skipped], subject, *others, **keywords)
        return budget.gather(result) if isinstance(result, GeneratorType) else budget.charge(result)

    return run


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


def _charge(value: Any) -> Any:
    return _budget.get().charge(value)


def _spend(value: Any, steps: int) -> Any:
    _budget.get().spend(steps)
    return value


def _instrument(node: nodes.Node) -> None:
    """Make each loop's turn and each macro's call pay, and each expression that Jinja offers no hook for."""
    for field, value in node.iter_fields():
        if isinstance(value, list):
            value[:] = [_instrumented(item) if isinstance(item, nodes.Node) else item for item in value]
        elif isinstance(value, nodes.Node):
            setattr(node, field, _instrumented(value))
    if isinstance(node, nodes.Concat):
        node.nodes = [_through("$charge", part) for part in node.nodes]
    elif isinstance(node, nodes.Compare | nodes.Operand) and not isinstance(node.expr, nodes.Const):
        node.expr = _through("$charge", node.expr)
    elif isinstance(node, nodes.Getitem) and not isinstance(node.arg, nodes.Const | nodes.Slice):
        node.arg = _through("$charge", node.arg)
    elif isinstance(node, _BLOCKS):
        steps = nodes.Const(1 + sum(1 for _ in node.find_all(nodes.Node)) // 16)
        if isinstance(node, nodes.For) and node.test:
            node.test = _through("$spend", cast(nodes.Expr, node.test), steps)
        node.body.insert(0, nodes.ExprStmt(_through("$spend", nodes.Const(None), steps), lineno=node.lineno))


def _instrumented(node: nodes.Node) -> nodes.Node:
    _instrument(node)
    sliced = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
    built = isinstance(node, nodes.Concat | nodes.List | nodes.Dict | nodes.Tuple)
    if isinstance(node, nodes.Expr) and (sliced or built) and getattr(node, "ctx", "load") == "load":
        return _through("$charge", node)
    return node


def _through(name: str, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)
