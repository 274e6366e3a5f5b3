"""Follows values through calls: of dbt's functions, of macros, and of methods."""

from __future__ import annotations

from collections.abc import Iterable

from jinja2 import nodes

from pytest_selectors.dbt.parse.influence import effects as sinks
from pytest_selectors.dbt.parse.influence import names
from pytest_selectors.dbt.parse.influence.effects import (
    ANY_FUNCTION,
    ARGUMENTS,
    CODE,
    CONTROL,
    FUNCTION,
    NOWHERE,
    RELATION,
    Effects,
    as_control,
    supplied,
    tokens,
)
from pytest_selectors.dbt.parse.influence.expressions import ExpressionFlow
from pytest_selectors.dbt.parse.influence.handed import Handed, arguments_of, can_take
from pytest_selectors.dbt.parse.influence.names import callee_name, literal
from pytest_selectors.dbt.parse.influence.scope import containers
from pytest_selectors.dbt.parse.influence.values import DECISIVE, IS_SET, Reads


class CallFlow(ExpressionFlow):
    """The part of a walk that follows calls."""

    def _call(self, call: nodes.Call, control: Reads) -> Reads:
        callee, name = call.node, callee_name(call.node)
        owner = callee.node if isinstance(callee, nodes.Getattr | nodes.Getitem) else None
        is_global = self._is_global(callee, owner)
        if is_global and name == "config":
            self._config(call, control)
            if "config" not in self._macros:
                return {}

        handed = self._handed(call)
        call = self._without(call, handed)
        passed = [*call.args, *call.kwargs, call.dyn_args, call.dyn_kwargs]
        arguments = self._all(passed, control)
        if handed:
            return self._macro_call(name, call, arguments, control, handed) | arguments
        if is_global:
            is_builtin = self._is_dbts(owner, "builtins")
            return self._named_call(name, call, arguments, control, is_builtin) | arguments
        if owner is not None and name:
            return self._method_call(owner, name, call, arguments, control)
        function = self._visit(callee, control)
        if not self._is_dispatch(callee):
            # It may be a list's `append` under another name, or a macro of this template.
            changed = containers(nodes.List([callee, call]))
            self._mutate(changed, as_control(function | arguments) | control)
        result = self._call_each(function, call, arguments, control)
        return result | as_control(function) | arguments

    def _is_dispatch(self, node: nodes.Node) -> bool:
        match node:
            case nodes.Call(node=nodes.Getattr(node=owner, attr="dispatch")):
                return self._is_dbts(owner, "adapter")
        return False

    def _is_global(self, callee: nodes.Node, owner: nodes.Node | None) -> bool:
        """Whether it is one of dbt's functions or a macro, and so no method or local value."""
        if isinstance(callee, nodes.Name):
            return callee.name not in self._locals
        is_namespace = self._is_dbts(owner, *names.NAMESPACES, *self._project.packages)
        return is_namespace and callee_name(callee) not in ("", "get", "update", "setdefault")

    def _calls_own_macro(self, call: nodes.Call) -> bool:
        """Whether it names a macro of the project's, and nothing of dbt's."""
        callee, name = call.node, callee_name(call.node)
        if name not in self._macros or name in (*names.FUNCTIONS, *names.GLOBALS, *names.RAISES):
            return False
        if isinstance(callee, nodes.Getattr):
            return self._is_dbts(callee.node, *self._project.packages)
        return self._is_dbts(callee, name)

    def _handed(self, call: nodes.Call) -> Handed:
        """The arguments that can be followed inside the macro, each by itself."""
        handed: Handed = {}
        if not self._calls_own_macro(call):
            return handed
        for slot, argument in arguments_of(call).items():
            if self._is_fixed(argument):
                macros = [macro for _, macro in self._macros.definitions(callee_name(call.node))]
                if all(macro and can_take(macro, slot, argument) for macro in macros):
                    handed[slot] = argument
        return handed

    def _is_fixed(self, argument: nodes.Expr) -> bool:
        if isinstance(argument, nodes.Getattr):
            return self._is_dbts(argument.node, "exceptions")
        return self._is_dbts(argument, "target", *names.FUNCTIONS) or bool(literal(argument))

    @staticmethod
    def _without(call: nodes.Call, handed: Handed) -> nodes.Call:
        if not handed:
            return call
        args = [argument for index, argument in enumerate(call.args) if index not in handed]
        kwargs = [keyword for keyword in call.kwargs if keyword.key not in handed]
        rest = call.dyn_args, call.dyn_kwargs
        return nodes.Call(call.node, args, kwargs, *rest, lineno=call.lineno)

    def _method_call(
        self, owner: nodes.Node, name: str, call: nodes.Call, arguments: Reads, control: Reads
    ) -> Reads:
        if name == "get" and call.args:
            return self._item(owner, call.args[0], control) | arguments
        if self._is_dbts(owner, "adapter") and name == "dispatch":
            return self._dispatch(call) | arguments
        if self._is_dbts(owner, "config") and name == "set":
            self.effects.add(sinks.GRAPH, arguments | control)
        is_shared_state = name in names.MUTATORS and self._is_dbts(owner, *names.NAMESPACES)
        if name in names.RAISES:
            self.effects.add(sinks.GUARD, control)
        elif is_shared_state:
            self.effects.add(sinks.GUARD, arguments | control)
        if name in names.MUTATORS:
            changed = containers(owner)
            for container in changed:
                self._locals.share(container, containers(nodes.List(call.args)))
            self._mutate(changed, arguments | control)
        value = self._visit(call.node, control)
        if name == "render":
            value = self._as_text(value, call)
        if name not in names.METHODS:  # it may be a function that a dict or namespace holds
            value |= self._call_each(value, call, arguments, control)
        return value | arguments

    def _call_each(
        self, functions: Reads, call: nodes.Call, arguments: Reads, control: Reads
    ) -> Reads:
        """Calls whichever functions are among the things that a value may be."""
        result: Reads = {}
        arguments, control = as_control(arguments), as_control(functions) | control
        for name in tokens(functions, FUNCTION):
            if name in ("config", ANY_FUNCTION):
                self.effects.add(sinks.GRAPH, arguments | control)
            result |= self._named_call(name, call, arguments, control, is_builtin=False)
        return result

    def _named_call(
        self, name: str, call: nodes.Call, arguments: Reads, control: Reads, is_builtin: bool
    ) -> Reads:
        result = self._read(names.GLOBALS.get(name, ()), call)
        if name in ("env_var", "var"):
            result |= self._variable(name, call, control)
        elif name in names.EDGES:
            self.effects.add(sinks.GRAPH, arguments | control)
            result[RELATION] = self._at(call)
        elif name == "render":
            result |= self._render(arguments | control)
        elif name in names.RAISES:
            self.effects.add(sinks.GUARD, control)
        elif name == "store_result":  # which any later Jinja of the node may load
            self.effects.add(sinks.GUARD, arguments | control)
        elif name == "return":
            self.effects.add(sinks.RESULT, arguments | control)
            self._returned_early = self._returned_early | control

        if name == ANY_FUNCTION or (name in self._macros and not is_builtin):
            result |= self._macro_call(name, call, arguments, control)
        elif name not in (*names.FUNCTIONS, "return"):  # one of dbt's own macros may dispatch
            for implementation in self._macros.implementations(name):
                result |= self._macro_call(implementation, call, arguments, control)
        return result

    def _macro_call(
        self,
        name: str,
        call: nodes.Call,
        arguments: Reads,
        control: Reads,
        handed: Handed | None = None,
    ) -> Reads:
        callee = self._project.of_macro(name, handed)
        result = self._absorb(callee, arguments, control)
        if written := callee.get(sinks.WRITTEN_TO_ARGUMENTS):
            passed = nodes.List([*call.args, *call.kwargs])
            self._mutate(containers(passed), supplied(written, arguments, control))
        if tokens(arguments, FUNCTION):  # it may call them, with anything that it knows
            known = arguments | callee.get(sinks.SEEN)
            result |= self._call_each(
                known, nodes.Call(call.node, [], [], None, None), known, control
            )
        return result

    def _absorb(self, callee: Effects, arguments: Reads, control: Reads) -> Reads:
        result = self.effects.absorb(callee, arguments, control)
        return result | self._render(supplied(callee.get(sinks.RENDERED), arguments, control))

    def _render(self, text: Reads) -> Reads:
        """Follows the Jinja in a string that dbt renders, and gives what its output depends on."""
        result: Reads = {}
        if ARGUMENTS in text:  # the code may come from a caller
            self.effects.add(sinks.RENDERED, as_control(text))
        for code in tokens(text, CODE):
            effects = self._project.of_text(code, text[CODE + code])
            result |= self.effects.absorb(effects, {}, as_control(text))
        return result

    def _mutate(self, changed: Iterable[str], reads: Reads) -> None:
        for container in changed:
            for name in self._locals.mutate(container, reads):
                if name.startswith(ARGUMENTS):
                    self.effects.add(sinks.WRITTEN_TO_ARGUMENTS, reads | {CONTROL: NOWHERE})
                elif name.startswith("var."):
                    self.effects.add(name, reads | {CONTROL: NOWHERE})

    def _variable(self, function: str, call: nodes.Call, control: Reads) -> Reads:
        name = literal(call.args[0]) if call.args else None
        kind = "env" if function == "env_var" else "var"
        value = f"{kind}.{name or '*'}"
        reads = self._read([value], call)
        if len(call.args) + len(call.kwargs) < 2:  # with no default, it may fail
            self.effects.add(sinks.GUARD, {IS_SET + value: self._at(call)})
            if kind == "env":
                self.effects.add(sinks.GUARD_IF_UNSET if name else sinks.GUARD, control)
        if kind == "var":
            reads |= self._absorb(self._project.of_var(name), {}, control)
        return reads

    def _dispatch(self, call: nodes.Call) -> Reads:
        keywords = {keyword.key: keyword.value for keyword in call.kwargs}
        name = literal(call.args[0] if call.args else keywords.get("macro_name"))
        implementations = self._macros.implementations(name) if name else [ANY_FUNCTION]
        reads = {FUNCTION + each: self._at(call) for each in implementations}
        if any(not each.startswith("default__") for each in implementations):
            reads |= self._read(["target.type"], call)
        return reads

    def _config(self, call: nodes.Call, control: Reads) -> None:
        settings: list[tuple[str | None, nodes.Node]] = [(k.key, k.value) for k in call.kwargs]
        for mapping in filter(None, [*call.args, call.dyn_args, call.dyn_kwargs]):
            if not isinstance(mapping, nodes.Dict):
                settings.append((None, mapping))
                continue
            for pair in mapping.items:
                key = literal(pair.key)
                settings.append((key, pair.value if key else pair))
        for key, value in settings:
            reads = self._visit(value, control) | control
            if key is None or key.endswith("hook"):  # dbt renders a hook's text to find its refs
                self._render(reads)
            if key is None or key in DECISIVE:
                self.effects.add(sinks.GRAPH, reads)
            else:
                self.effects.add_config(key, reads)
