"""Writes the stubs that let mypy follow `cython.cimports`, from the `.pxd` files.

Run it from the repository's root. Only the forms of declaration that the agent uses are read.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

SOURCES, STUBS = Path("agent"), Path("typings/cython/cimports")
HEADER = "from typing import Any, TypeAlias\n"


def python_type(c_type: str) -> str:
    """Pointers read as their target; views and arrays as lists."""
    base = c_type.replace("const ", "").split("[", maxsplit=1)[0].strip(" *")
    if base in {"void", "object", "dict"} or (base == "char" and "*" in c_type):
        return "Any"
    if re.fullmatch(r"(unsigned )?(char|short|int|long|long long)|u?int\d+_t|size_t", base):
        base = "int"
    base = {"double": "float", "bint": "bool"}.get(base, base)
    if "[::1]" in c_type or ":, ::1]" in c_type:
        return "Any"  # filled from bytes, memoryviews and NumPy arrays alike
    return f"list[{base}]" if "[" in c_type else base


def declarations(text: str) -> Iterator[str]:
    block = ""
    for line in filter(None, (raw.split("#")[0].rstrip() for raw in text.splitlines())):
        if not line.startswith(" "):
            block = ""
        if found := re.fullmatch(r"from (nad_agent\S+) cimport (.+)", line):
            yield f"from cython.cimports.{found[1]} import {found[2]}"
        elif found := re.fullmatch(r"ctypedef (\w+)\* (\w+Array)", line):
            yield f"{found[2]}: TypeAlias = list[{python_type(found[1])}]"
        elif re.match(r"ctypedef .*\(\*(\w+)\)", line):
            yield re.sub(r".*\(\*(\w+)\).*", r"\1: TypeAlias = Any", line)
        elif found := re.fullmatch(r"ctypedef (.+) (\w+)", line):
            yield f"{found[2]}: TypeAlias = {python_type(found[1])}"
        elif found := re.fullmatch(r"c(?:type)?def (?:packed )?struct (\w+):", line):
            block = "struct"
            yield f"class {found[1]}:\n    def __getitem__(self, index: int) -> {found[1]}: ..."
            yield f"    def __setitem__(self, index: int, value: {found[1]}) -> None: ..."
        elif line.startswith(("cdef enum", "cdef extern")):
            block = line.split()[1].rstrip(":")
        elif block == "struct" and (found := re.fullmatch(r" +(.+?) (\w+(?:, \w+)*)", line)):
            yield from (f"    {name}: {python_type(found[1])}" for name in found[2].split(", "))
        elif block == "enum":
            yield f"{line.split()[0]}: int"
        elif (block == "extern" or line.startswith("cdef inline")) and (
            found := re.match(r'(?:cdef inline)? +(.+?) (\w+)(?: "\w+")?\(', line)
        ):
            yield f"def {found[2]}(*arguments: Any) -> {python_type(found[1])}: ..."


def main() -> None:
    shutil.rmtree(STUBS, ignore_errors=True)
    for source in SOURCES.rglob("*.pxd"):
        relative = source.relative_to(SOURCES)
        stub = STUBS / relative.with_suffix(".pyi")
        stub.parent.mkdir(parents=True, exist_ok=True)
        for folder in relative.parents:
            (STUBS / folder / "__init__.pyi").touch()
        if source.with_suffix(".py").exists():
            stub.write_text(f"from {'.'.join(relative.with_suffix('').parts)} import *\n")
        else:
            stub.write_text(HEADER + "\n".join(declarations(source.read_text())) + "\n")


if __name__ == "__main__":
    main()
