"""A lab's own classes and functions, known by their names and by a digest of their source."""

import ast
import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scanvar_runner.errors import UserError
from scanvar_runner.options import is_ours, options

_loaded: dict[str, str] = {}  # the digest that each of a lab's packages had when we imported it


@options
class Plugin:
    """An ordinary class or function that a config names as its `_target_`, with its settings."""

    target: str
    arguments: Mapping[str, Any]
    code: str = ""
    files: Mapping[str, str] = field(default_factory=dict)  # digests of those that settings name

    def __post_init__(self) -> None:
        if not self.code:
            object.__setattr__(self, "code", code_of(pkgutil.resolve_name(self.target)))
            object.__setattr__(self, "files", named_files(self.arguments))
        else:
            refuse_changed_files(self.target, self.arguments, self.files)

    def takes(self, count: int) -> bool:
        """Whether it can be called with so many arguments before its settings."""
        try:
            self._signature.bind(*[None] * count, **self.arguments)
        except TypeError:
            return False
        return True

    def refuse_misfit(self, key: str, count: int) -> None:
        """A function gets `count` arguments before its settings, and a class none."""
        if not self.takes(0 if isinstance(resolved(self.target, self.code), type) else count):
            raise UserError(
                f"{self.target}{self._signature} does not fit the settings under {key}: "
                f"{', '.join(self.arguments) or 'none'}."
            )

    @property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(resolved(self.target, self.code))

    def created(self) -> Any:
        """A new instance of the class, or what the function returns for its settings alone."""
        return resolved(self.target, self.code)(**self.arguments)

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The function with its settings, or one instance of the class."""
        found = resolved(self.target, self.code)
        return self.created() if isinstance(found, type) else partial(found, **self.arguments)


def afresh(target: str) -> Any:
    """What `target` names, from its files as they are now.

    A notebook may have imported them before an edit, and old code would then get the new digest.
    """
    package = target.partition(".")[0].partition(":")[0]
    if package != "__main__" and _is_local(package):
        packages, digest = _sources(package)
        if _loaded.get(package) != digest:
            for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
                del sys.modules[name]
            _loaded[package] = digest
    return pkgutil.resolve_name(target)


def resolved(target: str, code: str) -> Any:
    """What a study folder names, as long as it is still the code that gave the results."""
    try:
        if target.partition(".")[0] in sys.modules or source_digest(target) == code:
            found = pkgutil.resolve_name(target)
            if code_of(found) == code:
                return found
    except (ImportError, AttributeError, UserError):
        pass
    raise UserError(
        f"{target} is not on Python's path, or its code has changed since the experiment ran. "
        "Put that version on PYTHONPATH, or repeat the experiment."
    )


@cache
def code_of(found: Any) -> str:
    """Taken once, since an edit has no effect on code that is already loaded."""
    return source_digest(found.__module__)


def outside_code(instance: object) -> list[str]:
    """Its class's name and source digest; nothing for ours, which have versions."""
    kind: Any = type(instance)
    return [] if is_ours(kind.__module__) else [kind.__qualname__, code_of(kind)]


def named_files(settings: Mapping[str, Any]) -> dict[str, str]:
    """Weights get edited in place, so a setting that names a file stands for its content."""
    paths = {
        name: Path(v)
        for name, v in settings.items()
        if isinstance(v, str | Path) and len(str(v)) < 256
    }
    return {name: file_digest(path) for name, path in paths.items() if path.is_file()}


def refuse_changed_files(target: str, settings: Mapping[str, Any], then: Mapping[str, str]) -> None:
    for name, _ in then.items() - named_files(settings).items():
        raise UserError(
            f"{settings[name]}, which {target} reads, is missing or has changed since the "
            "experiment ran. Put it back, or repeat the experiment."
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def source_digest(module: str) -> str:
    """Of its whole package, and of the lab's other modules that this imports, however late."""
    return _sources(module)[1]


def _sources(module: str) -> tuple[list[str], str]:
    packages, digests = [module.partition(".")[0]], []
    if not _files(packages[0]):
        raise UserError(
            f"{module} has no source file, so an edit could not be noticed. Put it in a .py file."
        )
    for package in packages:
        for path in _files(package):
            digests.append(file_digest(path))
            found = () if _is_installed(path) else _imports(path, digests[-1])
            packages += [name for name in found if name not in packages and _is_local(name)]
    return packages, hashlib.sha256(" ".join(digests).encode()).hexdigest()[:12]


def _files(package: str) -> list[Path]:
    if package == "__main__":
        return [Path(file) for file in [getattr(sys.modules[package], "__file__", None)] if file]
    if (spec := find_spec(package)) is None:
        return []
    if folders := spec.submodule_search_locations:
        return sorted(path for folder in folders for path in Path(folder).rglob("*.py"))
    return [Path(spec.origin)] if spec.origin and spec.has_location else []


@cache
def _imports(path: Path, _digest: str) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # then nothing can import it either
        return []
    names = [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level]
    return sorted({name.partition(".")[0] for name in names})


def _is_local(package: str) -> bool:
    if is_ours(package) or package in sys.stdlib_module_names or not (spec := find_spec(package)):
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return not _is_installed(Path(next(iter(places))))


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
