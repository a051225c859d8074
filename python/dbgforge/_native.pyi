"""Files, types, subprograms, variables and scopes are numbers. A report is what the command's --json prints."""

import sys
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, final

_Path: TypeAlias = str | PathLike[str]
_Report: TypeAlias = dict[str, Any]
_Format: TypeAlias = Literal["codeview", "dwarf4", "dwarf5"]
_Access: TypeAlias = Literal["public", "protected", "private"]
_Line: TypeAlias = tuple[int, int, int]
"""A file, a line from 1, and a column from 1 or else 0."""

__all__ = [
    "Builder",
    "DebugInfo",
    "LlvmWriter",
    "Location",
    "Member",
    "Model",
    "check",
    "emit",
    "emit_image",
    "read_crash",
    "repair_object",
    "run_command",
    "write_breakpad",
    "write_dwarf",
    "write_pdb",
]

def run_command(arguments: Sequence[str]) -> int: ...
def write_pdb(image: _Path, **given: object) -> _Report:
    """Takes output, pdb_name, image_out, strip, debug_out, keep_image, debug_file, publics_only, natvis, path_map,
    source_link, store, page_size, dot_replacement, verify, strict, replace_pdb, discard_unread, ignored_attributes,
    types_from, embed_sources, source_dirs and threads."""

def write_dwarf(
    image: _Path,
    *,
    output: _Path | None = None,
    image_out: _Path | None = None,
    debug_file: _Path | None = None,
    symbols: Sequence[_Path] = ...,
    path_map: Sequence[tuple[str, str]] = ...,
    verify: bool = False,
) -> _Report: ...
def write_breakpad(
    path: _Path,
    *,
    output: _Path | None = None,
    store: _Path | None = None,
    debug_file: _Path | None = None,
    symbols: Sequence[_Path] = ...,
    member: str | None = None,
    path_map: Sequence[tuple[str, str]] = ...,
) -> list[_Report]: ...
def read_crash(
    dump: _Path, *, symbols: Sequence[_Path] = ..., all_threads: bool = False, depth: int = 256, values: bool = True
) -> _Report: ...
def repair_object(
    input: _Path, output: _Path, *, keep_dwarf: bool = False, natvis_out: _Path | None = None
) -> _Report: ...
def emit(
    model: _Path,
    into: _Path,
    output: _Path,
    *,
    format: _Format | None = None,
    unwind_tables: bool = True,
    directives_only: bool = False,
    natvis_out: _Path | None = None,
) -> _Report: ...
def emit_image(model: _Path, output: _Path) -> _Report: ...
def check(
    path: _Path,
    *,
    debug_file: _Path | None = None,
    symbols: Sequence[_Path] = ...,
    member: str | None = None,
    gpu: str | None = None,
) -> list[_Report]: ...

@final
class DebugInfo:
    """The debug information of any file that dbgforge reads."""

    def __new__(
        cls,
        path: _Path,
        *,
        debug_file: _Path | None = None,
        symbols: Sequence[_Path] = ...,
        member: str | None = None,
        gpu: str | None = None,
        accepts_symbols_only: bool = False,
    ) -> DebugInfo:
        """symbols has folders and URLs. With accepts_symbols_only, symbols alone are enough."""

    def view(
        self,
        *,
        html: bool = False,
        functions: Sequence[str] = ...,
        path_map: Sequence[tuple[str, str]] = ...,
        source_dirs: Sequence[_Path] = ...,
        source_from: _Path | None = None,
        disassembler: _Path | None = None,
    ) -> str: ...
    def dump(
        self,
        *,
        json: bool = False,
        lines: bool = False,
        units: Sequence[str] = ...,
        functions: Sequence[str] = ...,
        globals: Sequence[str] = ...,
        types: Sequence[str] = ...,
    ) -> str: ...
    def address_of(self, name: str) -> int: ...
    def lookup(self, addresses: Sequence[int], *, variables: bool = False) -> list[list[_Report]]:
        """For each address, its frames from the innermost."""

    def diff(self, later: DebugInfo) -> _Report: ...

@final
class Location:
    """Where a value is. A builder makes those that name a register or a symbol."""

    @staticmethod
    def frame(offset: int) -> Location:
        """At an offset from the stack pointer as it was before the call."""

    @staticmethod
    def constant(bits: int) -> Location: ...
    @staticmethod
    def constant_bytes(bytes: bytes) -> Location: ...
    @staticmethod
    def pieces(pieces: Sequence[tuple[int, int, Location]]) -> Location:
        """Each with the first byte of the value that it holds, and the byte behind its last."""

    def in_space(self, space: Literal["global", "shared", "private", "constant", "parameter"]) -> Location: ...
    def behind_pointer(self, offset: int = 0) -> Location: ...

@final
class Member:
    """A field or, without a name, a base. Without an offset it is placed as C would place it."""

    def __new__(
        cls,
        name: str | None,
        ty: int,
        offset: int | None = None,
        *,
        bits: int | None = None,
        bit_offset: int | None = None,
    ) -> Member: ...

@final
class Builder:
    """Describes code, one unit at a time. What makes no sense is raised by finish() or LlvmWriter.text()."""

    def __new__(
        cls,
        architecture: str,
        platform: Literal["windows", "system_v", "apple"],
        mode: Literal["full", "lines", "off"] = "full",
    ) -> Builder:
        """The architecture is x86, x64, arm64, ptx or amdgpu."""

    @staticmethod
    def with_types_of(path: _Path) -> Builder:
        """Starts with the target and the types of a JSON model."""

    def unit(self, name: str, directory: str, producer: str, language: str = "other") -> None:
        """The language is c, cpp, rust, go, fortran, ada, pascal, assembly, java, csharp or other."""

    def end_unit(self) -> None:
        """Types stay for the next unit; files and subprograms do not."""

    def file(self, path: str, md5: bytes | None = None, text: str | None = None) -> int: ...
    def primitive(self, name: str, encoding: str, size: int) -> int:
        """The encoding is boolean, signed, unsigned, signed_character, unsigned_character, unicode, float,
        extended_float, complex or extended_complex."""

    def pointer(self, target: int) -> int: ...
    def reference(self, target: int) -> int: ...
    def immutable(self, target: int) -> int: ...
    def volatile(self, target: int) -> int: ...
    def atomic(self, target: int) -> int: ...
    def rvalue_reference(self, target: int) -> int: ...
    def member_pointer(self, class_type: int, target: int) -> int: ...
    def compressed(self, target: int, base: Location, *, size: int = 4, shift: int = 0, tag_bits: int = 0) -> int:
        """A reference to base + (bits >> tag_bits << shift), which is null if no bit but the tags is set."""

    def string(self, length: int) -> int: ...
    def array_of(self, element: int, lengths: Sequence[int | str | None], *, column_major: bool = False) -> int:
        """A length that is text is a postfix program."""

    def typedef(self, name: str, target: int) -> int: ...
    def array(self, element: int, length: int | None) -> int: ...
    def vector(self, element: int, length: int) -> int: ...
    def enumeration(self, name: str, underlying: int, values: Sequence[tuple[str, int]]) -> int: ...
    def signature(self, result: int, parameters: Sequence[int]) -> int: ...
    def method_signature(self, class_type: int, result: int, parameters: Sequence[int]) -> int: ...
    def variadic(self, signature: int) -> int: ...
    def with_this(self, signature: int, this: int | None) -> int: ...
    def with_calling_convention(
        self, signature: int, convention: Literal["c", "stdcall", "fastcall", "thiscall", "vectorcall"]
    ) -> int: ...
    def declare(self, name: str, kind: Literal["struct", "class", "union"] = "struct") -> int: ...
    def define(self, ty: int, members: Sequence[Member], size: int | None = None) -> None: ...
    def structure(self, name: str, members: Sequence[Member]) -> int: ...
    def mark(self, ty: int, mark: Literal["scoped", "local", "flattened", "by_reference"]) -> None: ...
    def access(self, class_type: int, member: str, access: _Access) -> None:
        """This call and those that follow it here take a class that is defined."""

    def method(
        self,
        class_type: int,
        name: str,
        signature: int,
        *,
        access: _Access = "public",
        dispatch: Literal["direct", "virtual", "pure"] = "direct",
        slot: int | None = None,
        artificial: bool = False,
    ) -> None: ...
    def static_member(
        self, class_type: int, name: str, ty: int, value: Location | None = None, *, access: _Access = "public"
    ) -> None:
        """It has a constant value, or else is also a global variable with the name CLASS::NAME."""

    def virtual_base(
        self,
        class_type: int,
        base: int,
        *,
        table_offset: int | None = None,
        vbtable: tuple[int, int] | None = None,
        access: _Access = "public",
    ) -> None:
        """The first keyword is for Itanium's ABI. Microsoft's has the offset of the table's pointer, and an index."""

    def nested(self, class_type: int, ty: int) -> None: ...
    def template_parameter(self, class_type: int, name: str, ty: int, value: Location | None = None) -> None: ...
    def length_field(self, class_type: int, field: str) -> None: ...
    def tag(self, class_type: int, tag: Member) -> None: ...
    def variant(self, class_type: int, tag_value: int | None, fields: Sequence[Member]) -> None: ...
    def type_named(self, name: str) -> int | None: ...
    def size_of(self, ty: int) -> int | None: ...
    def offset_of(self, ty: int, field: str) -> int | None: ...
    def subprogram(
        self, name: str, signature: int, declared_at: _Line, *, linkage_name: str = "", external: bool = True
    ) -> int: ...
    def register(self, name: str) -> Location: ...
    def memory(self, base: str, offset: int) -> Location: ...
    def at_symbol(self, symbol: str, offset: int = 0) -> Location: ...
    def entry_value(self, name: str) -> Location: ...
    def computed_value(self, program: str) -> Location:
        """The result of a postfix program, such as "rbx 4 *"."""

    def computed_address(self, program: str) -> Location: ...
    def thread_local(self, symbol: str) -> Location: ...
    def global_variable(self, name: str, ty: int, location: Location, *, external: bool = True) -> None: ...
    def begin_function(self, subprogram: int, symbol: str, start: int, end: int) -> None: ...
    def add_part(self, symbol: str, start: int, end: int) -> None:
        """Its offsets go on from the end of the part before it."""

    def end_function(self) -> None: ...
    def line(self, offset: int, at: _Line) -> None: ...
    def statement(self, offset: int, at: _Line) -> None: ...
    def prologue_end(self, offset: int) -> None: ...
    def steps(self, steps: Sequence[tuple[int | str, ...]]) -> None:
        """Each is the offset of its instruction's end, and then "push", register; "allocate", size;
        "set_frame_pointer", register, offset; "save", register, offset; "release", remaining; or "resume"."""

    def convention(self, name: str, length: int = 0, **changes: object) -> None:
        """The changes are the fields of a convention in the JSON model."""

    def own_convention(self) -> None: ...
    def frame_rule(self, start: int, end: int, base: Location, saved: Sequence[tuple[str, Location]] = ...) -> None: ...
    def handler(self, routine: str, data: str | None = None) -> None: ...
    def bytes_at(self, symbol: str, offset: int, bytes: bytes) -> None: ...
    def relocation(
        self,
        symbol: str,
        offset: int,
        kind: Literal["Address32", "Address64", "Relative32"],
        target: str,
        addend: int = 0,
    ) -> None: ...
    def machine_code(self, code: bytes) -> None: ...
    def comdat(self, symbol: str) -> None: ...
    def begin_block(self, ranges: Sequence[tuple[int, int]]) -> None: ...
    def begin_inlined(self, callee: int, call: _Line, ranges: Sequence[tuple[int, int]]) -> None: ...
    def end_scope(self) -> None: ...
    def parameter(self, name: str, ty: int) -> int: ...
    def local(self, name: str, ty: int) -> int: ...
    def result_pointer(self, name: str, ty: int) -> int: ...
    def locate(self, variable: int, start: int, end: int, location: Location) -> None: ...
    def locate_throughout(self, variable: int, location: Location) -> None: ...
    def finish(self) -> Model: ...

@final
class Model:
    @staticmethod
    def open(path: _Path) -> Model: ...
    def to_json(self) -> str: ...
    def save(self, path: _Path) -> None: ...
    def image(self, path: _Path, addresses: dict[str, int] = ...) -> _Report:
        """The report also has the "dll" that is to be saved at the path, and its "pdb". The addresses are those of
        the symbols outside it."""

    def attach(
        self, object: bytes, *, format: _Format | None = None, unwind_tables: bool = True, directives_only: bool = False
    ) -> _Report:
        """The report also has the new "object", and "natvis"."""

    def write(self, *, format: _Format | None = None, unwind_tables: bool = True) -> _Report:
        """The report also has "natvis" and "sections". A section has a name, kind, alignment, bytes, comdat and
        relocations; each of those is an offset, a kind, a symbol or a section's index, and an addend."""

if sys.platform == "win32":
    __all__ += ["FunctionTable", "LoadedImage"]

    @final
    class FunctionTable:
        """On 64-bit Windows, lets stack walks, exceptions and profilers cross the code until it is closed or freed."""

        def __new__(cls, model: Model, addresses: dict[str, int]) -> FunctionTable: ...
        def close(self) -> None: ...
        def __enter__(self) -> FunctionTable: ...
        def __exit__(self, *_exception: object) -> None: ...

    @final
    class LoadedImage:
        """The model's code in a DLL with its PDB, which is loaded until it is closed or freed."""

        def __new__(cls, model: Model, name: str, addresses: dict[str, int] = ...) -> LoadedImage: ...
        def address_of(self, symbol: str) -> int: ...
        def close(self) -> None: ...
        def __enter__(self) -> LoadedImage: ...
        def __exit__(self, *_exception: object) -> None: ...

@final
class LlvmWriter:
    """Hands out the metadata of one module, as pieces of IR."""

    def __new__(
        cls,
        builder: Builder,
        *,
        emission: Literal["full", "line_tables", "directives", "off"] = "full",
        format: _Format = "dwarf5",
        records: bool = False,
        optimized: bool = False,
        first_node: int = 0,
    ) -> LlvmWriter: ...
    def begin_function(self, subprogram: int) -> tuple[int, str]:
        """Returns the body's scope, and the text that goes in front of the function's brace."""

    def block(self, parent: int, at: _Line) -> int: ...
    def inlined(self, parent: int, callee: int, call: _Line) -> int: ...
    def set_location(self, scope: int, at: _Line) -> None: ...
    def suspend(self) -> None: ...
    def resume(self) -> None: ...
    def attachment(self) -> str:
        """The text that ends an instruction."""

    def call_attachment(self) -> str:
        """The same for a call, which always has a location."""

    def parameter(self, scope: int, name: str, ty: int, at: _Line, number: int) -> int: ...
    def local(self, scope: int, name: str, ty: int, at: _Line) -> int: ...
    def declare(self, variable: int, address: str, operations: str = "") -> str:
        """The operations are those of a DIExpression, such as DW_OP_deref, and lead from the address to the value."""

    def value(self, variable: int, value: str) -> str: ...
    def global_variable(
        self, name: str, ty: int, at: _Line, *, linkage_name: str = "", external: bool = True
    ) -> str: ...
    def text(self) -> str:
        """What ends the module."""
