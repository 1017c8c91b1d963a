"""Loads only those parts of the `anthropic` package that a command uses.

The `__init__.py` files of the package and of its `types` import some two thousand modules, which
is two thirds of a cold `promus ask`. Here each of their names is imported when it is first read.
This is for the command's own process: the SDK leaves an embedder's imports alone.
"""

import importlib
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_PACKAGES = re.compile(r"anthropic(\.types(\.\w+)*)?")
_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]+) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


def defer_anthropic() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _PACKAGES.fullmatch(name) else None
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        origins = {
            words[-1]: (source, words[0])
            for source, wrapped, plain in _RELATIVE_IMPORT.findall(self.get_source(self.name) or "")
            for words in map(str.split, (wrapped or plain).split(","))
            if words
        }
        run_whole = super().exec_module

        def load(name: str) -> Any:
            if name in origins:
                source, original = origins[name]
                value = getattr(importlib.import_module(source, self.name), original)
                setattr(module, name, value)
                return value
            if name.startswith("__") and name != "__all__":
                raise AttributeError(name)
            if PathFinder.find_spec(f"{self.name}.{name}", module.__path__):
                return importlib.import_module(f".{name}", self.name)
            del module.__getattr__
            run_whole(module)
            return getattr(module, name)

        module.__getattr__ = load  # type: ignore[method-assign]
