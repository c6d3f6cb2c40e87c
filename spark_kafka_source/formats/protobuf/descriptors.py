"""A .proto file and its imports as descriptors. Registries give either text or a serialized descriptor."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from ...extras import require
from ..malformed import BadSchema
from ..settings import SchemaText

_COMPILE_SECONDS = 60  # It takes under one, but every wait has a deadline.


class Type(NamedTuple):
    """A message or an enum."""

    name: str  # In full, with a leading dot.
    descriptor: Any
    file: Any

    @property
    def path(self) -> str:
        """Within its package, which may be renamed."""
        return self.name.removeprefix(_package(self.file))


class Catalogue:
    def __init__(self, files: Sequence[Any]) -> None:
        self._main = files[-1]
        self._types: dict[str, Type] = {}
        for file in files:
            self._add(_package(file), [*file.message_type, *file.enum_type], file)

    def find(self, name: str, scope: str) -> Type | None:
        """Some registries leave names relative, as they were written."""
        while not name.startswith(".") and scope and f"{scope}.{name}" not in self._types:
            scope = scope.rpartition(".")[0]
        return self._types.get(name if name.startswith(".") else f"{scope}.{name}")

    def message(self, name: str | None) -> Type:
        """By default the file's first."""
        found = self.find(name, _package(self._main)) if name else self.at((0,))
        if found is None or not hasattr(found.descriptor, "field"):
            names = ", ".join(each.name for each in self._main.message_type)
            raise BadSchema(f"it has no message {name}, only {names}")
        return found

    def at(self, indexes: Sequence[int]) -> Type:
        name, messages = _package(self._main), self._main.message_type
        for index in indexes:
            if not 0 <= index < len(messages):
                raise BadSchema(f"it has no message at the indexes {list(indexes)}")
            name, messages = f"{name}.{messages[index].name}", messages[index].nested_type
        return self._types[name]

    def _add(self, scope: str, descriptors: Sequence[Any], file: Any) -> None:
        for each in descriptors:
            name = f"{scope}.{each.name}"
            self._types[name] = Type(name, each, file)
            self._add(name, [*getattr(each, "nested_type", ()), *getattr(each, "enum_type", ())], file)


def serialized(texts: Sequence[SchemaText]) -> tuple[SchemaText, ...]:
    """The same schemas in the form that needs no compiler."""
    return tuple(SchemaText(f.name, base64.b64encode(f.SerializeToString()).decode()) for f in _files(tuple(texts)))


def load(texts: Sequence[SchemaText]) -> Catalogue:
    """Imports come before the files that use them."""
    files = _files(tuple(texts))
    return Catalogue(_with_googles(files))


@lru_cache(maxsize=256)
def _files(texts: tuple[SchemaText, ...]) -> list[Any]:
    files: list[Any] = []
    for name, text in texts:
        try:
            # A .proto file always has a brace or a semicolon, and base64 never.
            file = (
                _compile(text, files)
                if re.search("[;{]", text)
                else FileDescriptorProto.FromString(base64.b64decode(text))
            )
        except (ValueError, DecodeError):
            raise BadSchema("it is neither a .proto file nor a serialized descriptor") from None
        file.name = name or "main.proto"
        files.append(file)
    return files


def _compile(text: str, imports: Sequence[Any]) -> Any:
    require("grpc_tools", "protobuf", "A Protobuf schema")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "schema").write_text(text, encoding="utf-8")
        Path(directory, "imports").write_bytes(
            FileDescriptorSet(
                file=_with_googles(imports, re.findall(r'import\s+(?:public\s+)?"(.+?)"', text))
            ).SerializeToString()
        )
        # In a process of its own, since the compiler reports errors only on stderr.
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=imports", "-oout", "schema"]
        done = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=_COMPILE_SECONDS)
        if done.returncode and "schema:" in done.stderr:
            raise BadSchema(f"it does not compile ({' '.join(done.stderr.split())[:300]})")
        done.check_returncode()  # A compiler that could not run says nothing about the record.
        return FileDescriptorSet.FromString(Path(directory, "out").read_bytes()).file[0]


def _with_googles(files: Sequence[Any], imports: Sequence[str] = ()) -> list[Any]:
    """Registries take Google's own files for granted."""
    found: list[Any] = []
    for name in sorted({*imports, *(name for file in files for name in file.dependency)} - {f.name for f in files}):
        if known := re.fullmatch(r"google/(protobuf|type)/(\w+)\.proto", name):
            with suppress(ModuleNotFoundError):
                module = importlib.import_module(f"google.{known[1]}.{known[2]}_pb2")
                found.append(FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb))
    return _with_googles([*found, *files]) if found else list(files)


def _package(file: Any) -> str:
    return f".{file.package}" if file.package else ""
