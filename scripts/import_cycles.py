"""Fails if the files of any crate import each other in a circle.

An import counts against the file that defines the item, whatever re-exports it passes through.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

USE = re.compile(r"^\s*(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def paths_in(tree: str) -> Iterator[str]:
    """Gives a::b and a::c for a::{b, c}."""
    prefix, brace, rest = tree.strip().partition("{")
    if not brace:
        yield prefix.split(" as ")[0].removesuffix("::self")
        return
    depth, part = 0, ""
    for character in rest.removesuffix("}") + ",":
        if character == "," and depth == 0:
            if part.strip():
                yield from paths_in(prefix + part.strip())
            part = ""
        else:
            depth += (character == "{") - (character == "}")
            part += character


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            code = file.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0]
            self.code[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = re.sub(
                "//.*", "", code
            )

    def absolute(self, module: Module, path: str) -> Module:
        """Empty for a path into another crate."""
        first, *rest = path.split("::")
        if first == "super":
            return self.absolute(
                module[:-1], "::".join(rest if rest[:1] == ["super"] else ["self", *rest])
            )
        if first in ("crate", "self"):
            return (*(module if first == "self" else ()), *rest)
        return (*module, first, *rest) if (*module, first) in self.code else ()

    def imports(self, module: Module) -> Iterator[tuple[bool, Module]]:
        """Each with whether it is a re-export."""
        for visibility, tree in USE.findall(self.code[module]):
            for path in paths_in(tree):
                if found := self.absolute(module, path):
                    yield bool(visibility), found

    def definer(self, path: Module) -> Module:
        length = max(length for length in range(len(path) + 1) if path[:length] in self.code)
        module, rest = path[:length], path[length:]
        for _, imported in self.imports(module):
            if rest and imported[-1] == rest[0] and imported != (*module, rest[0]):
                return self.definer(imported + rest[1:])
        return module

    def needs(self, module: Module) -> set[Module]:
        body = USE.sub("", self.code[module])
        paths = [self.absolute(module, path) for path in PATH.findall(body)]
        for is_export, path in self.imports(module):
            use = (
                rf"\b{path[-1]}\b"
                if path[-1][0].isupper()
                else rf"(?<![\w.]){re.escape(path[-1])}\("
            )
            if not is_export or re.search(use, body.replace(f"fn {path[-1]}", "")):
                paths.append(path)
        return {self.definer(path) for path in paths if path} - {module}


def main() -> int:
    failures = 0
    for source in sorted(Path(__file__).parent.parent.glob("crates/*/src")):
        crate = Crate(source)
        try:
            TopologicalSorter({module: crate.needs(module) for module in crate.code}).prepare()
        except CycleError as error:
            circle = " imports ".join(
                "/".join(module) or "lib" for module in reversed(error.args[1])
            )
            print(f"{source.parent.name}: {circle}. Move what they share to a file of its own")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
