"""Attaches dbgforge's metadata to llvmlite's modules, functions and instructions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from dbgforge import Builder, LlvmWriter

__all__ = ["Metadata"]

# llvmlite numbers a module's own nodes from 0.
_FIRST_NODE = 1 << 24


class _Node:
    """One of the writer's nodes, where llvmlite expects one of its own."""

    type = ir.MetaDataType()

    def __init__(self, attachment: str) -> None:
        self._reference = attachment.rpartition(" ")[2]

    def get_reference(self) -> str:
        return self._reference


class _Marker(ir.Instruction):  # type: ignore[misc]
    def __init__(self, block: Any, text: str) -> None:
        super().__init__(block, ir.VoidType(), "marker", ())
        self._text = text

    def descr(self, buf: list[str]) -> None:
        buf.append(self._text)


def _operand(value: Any) -> str:
    return f"{value.type} {value.get_reference()}"


class Metadata:
    """The debug information of one llvmlite module. It is part of the module's text from now on.

    The options are those of LlvmWriter. Scopes and variables come from the attribute writer.
    """

    def __init__(self, module: Any, builder: Builder, **options: Any) -> None:
        if any(isinstance(node, Metadata) for node in module.metadata):
            raise ValueError(f"the module {module.name!r} has debug information already")
        self.writer = LlvmWriter(builder, first_node=_FIRST_NODE, **options)
        self._functions: list[tuple[Any, _Node]] = []
        module.metadata.append(self)

    def begin_function(self, function: Any, subprogram: int) -> int:
        """Ends the function before, and returns this one's scope."""
        scope, attachment = self.writer.begin_function(subprogram)
        if attachment:
            function.set_metadata("dbg", _Node(attachment))
            self._functions.append((function, _Node(self.writer.call_attachment())))
        return scope

    def location(self, scope: int, at: tuple[int, int, int]) -> Any:
        """A node for an instruction's set_metadata("dbg", ...), or None if the writer is off."""
        self.writer.set_location(scope, at)
        attachment = self.writer.attachment()
        return _Node(attachment) if attachment else None

    def set_location(self, builder: Any, scope: int, at: tuple[int, int, int]) -> None:
        """The instructions that an IRBuilder makes from now on are of this line."""
        builder.debug_metadata = self.location(scope, at)

    @staticmethod
    @contextmanager
    def suspended(builder: Any) -> Iterator[None]:
        """Inside, an IRBuilder's instructions have no line."""
        location, builder.debug_metadata = builder.debug_metadata, None
        try:
            yield
        finally:
            builder.debug_metadata = location

    def declare(self, builder: Any, variable: int, address: Any, operations: str = "") -> None:
        """Says that a variable lives at an address, or where the operations of a DIExpression lead from there."""
        self._insert(builder, self.writer.declare(variable, _operand(address), operations))

    def value(self, builder: Any, variable: int, value: Any) -> None:
        """Says that a variable has a value from here on."""
        self._insert(builder, self.writer.value(variable, _operand(value)))

    def global_variable(self, variable: Any, name: str, ty: int, at: tuple[int, int, int]) -> None:
        """Describes an ir.GlobalVariable."""
        external = variable.linkage not in ("internal", "private")
        attachment = self.writer.global_variable(name, ty, at, external=external)
        if attachment:
            variable.set_metadata("dbg", _Node(attachment))

    @staticmethod
    def _insert(builder: Any, text: str) -> None:
        if text:
            builder._insert(_Marker(builder.block, text))

    def finish(self) -> None:
        """Call it before the module becomes text. LLVM drops all of a module's debug information if a call between
        described functions has no location, so each such call gets line 0."""
        for function, no_line in self._functions:
            for block in function.blocks:
                for instruction in block.instructions:
                    if isinstance(instruction, ir.CallInstr) and "dbg" in getattr(instruction.callee, "metadata", ()):
                        instruction.metadata.setdefault("dbg", no_line)
        self._functions.clear()

    def __str__(self) -> str:
        if self._functions:
            raise ValueError("call Metadata.finish() before the module becomes text")
        return self.writer.text()
