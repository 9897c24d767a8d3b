"""Finds plugins that are installed or lie in a directory, without importing them.

Installed packages declare theirs as entry points. Loose modules declare nothing, so their source is read for
subclasses of `Plugin`. Nothing here may fail the start: what is broken is only warned of until someone names it.
"""

import ast
import dataclasses
import functools
import hashlib
import importlib.metadata
import importlib.util
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from moorage.config import registry
from moorage.config.registry import Registration

GROUP = "moorage.plugins"

Warn = Callable[[str], None]

_added_to_path: set[str] = set()


def installed(warn: Warn) -> list[Registration]:
    search = [entry for entry in sys.path if entry not in _added_to_path]
    return list(_entry_points(importlib.metadata.distributions(path=search), None, warn))


def in_directory(directory: Path, warn: Warn) -> list[Registration]:
    """The plugins of packages that `pip install --target` put there, and of other modules. Raises OSError."""
    directory = directory.absolute()
    entries = sorted(directory.iterdir())
    distributions = list(importlib.metadata.distributions(path=[str(directory)]))
    owned = {name for each in distributions for name in _top_level_names(each)}
    loose = [entry for entry in entries if entry.name not in owned]
    found = [*_entry_points(distributions, directory, warn), *_classes(directory, _sources(loose), warn)]
    if not found:
        warn(f"{directory} holds no plugin: no package with a {GROUP} entry point, no module with a Plugin class")
    return found


def combined(known: Sequence[Registration], found: Iterable[Registration], warn: Warn) -> list[Registration]:
    """Add what was found. Where two claim a name, using that name is an error, unless they prove to be one class."""
    everything, first_at = list(known), {each.name: at for at, each in enumerate(known)}
    for each in found:
        if not registry.is_name(each.name):
            warn(f"plugin {each.name!r} ({each.origin}) is passed over: {registry.NAME_RULE}")
        elif each.name not in first_at:
            first_at[each.name] = len(everything)
            everything.append(each)
        elif (first := everything[first_at[each.name]]).origin == registry.BUILT_IN and first.on_by_default:
            warn(f"plugin {each.name} ({each.origin}) is passed over: a built-in plugin has that name")
        else:
            everything[first_at[each.name]] = dataclasses.replace(first, rivals=(*first.rivals, each))
    return everything


def _entry_points(
    distributions: Iterable[importlib.metadata.Distribution], directory: Path | None, warn: Warn
) -> Iterator[Registration]:
    seen = set()
    for distribution in distributions:
        try:
            if GROUP not in (distribution.read_text("entry_points.txt") or ""):
                continue
            points, name = distribution.entry_points.select(group=GROUP), distribution.name
            origin = f"{name} {distribution.version}" + (f" in {directory}" if directory else "")
        except Exception as error:
            warn(f"a package in {distribution.locate_file('')} has unreadable metadata and is passed over: {error}")
            continue
        # Of two copies on the path, Python imports the first.
        if name not in seen:
            seen.add(name)
            for point in points:
                yield Registration(point.name, functools.partial(_load_entry_point, point, directory), origin)


def _load_entry_point(point: importlib.metadata.EntryPoint, directory: Path | None) -> object:
    if directory:
        _make_importable(directory)
        if not _imports_from(point.module.partition(".")[0], directory):
            raise ImportError(f"{point.module} is also installed outside {directory}, and that copy would be used")
    return point.load()


def _top_level_names(distribution: importlib.metadata.Distribution) -> set[str]:
    try:
        record = distribution.read_text("RECORD") or ""
    except (OSError, ValueError):
        return set()
    return {line.partition(",")[0].partition("/")[0] for line in record.splitlines()}


def _sources(entries: Iterable[Path]) -> Iterator[Path]:
    for entry in entries:
        # A mounted ConfigMap keeps second copies of its files under names that start with dots.
        if entry.name.startswith("."):
            continue
        if entry.suffix == ".py":
            yield entry
        elif _is_package(entry):
            yield from sorted(path for path in entry.rglob("*.py") if not path.name.startswith("."))


def _is_package(entry: Path) -> bool:
    try:
        return (entry / "__init__.py").is_file()
    except OSError:  # such as a volume's lost+found
        return False


class _Class(NamedTuple):
    file: Path
    name: str
    bases: frozenset[str]
    plugin_name: str


def _classes(directory: Path, files: Iterable[Path], warn: Warn) -> Iterator[Registration]:
    classes: list[_Class] = []
    for file in files:
        try:
            with warnings.catch_warnings(action="ignore"):
                classes += _declared(file, ast.parse(file.read_bytes(), file.name))
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
            warn(f"{file} is passed over: {type(error).__name__}: {error}")
    bases = {"Plugin"}
    while derived := {each.name for each in classes if each.bases & bases} - bases:
        bases |= derived
    for each in classes:
        if each.bases & bases and not each.plugin_name.startswith("_"):
            yield Registration(each.plugin_name, functools.partial(_load_class, directory, each), str(each.file))


def _declared(file: Path, module: ast.Module) -> Iterator[_Class]:
    aliases = {node.asname: node.name for node in ast.walk(module) if isinstance(node, ast.alias) and node.asname}
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            written = (ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases)
            bases = frozenset(aliases.get(base, base) for base in written)
            name = _assigned(node.body, "name")
            if isinstance(name, ast.Name):
                name = _assigned(module.body, name.id)
            given = name.value if isinstance(name, ast.Constant) and isinstance(name.value, str) else node.name
            yield _Class(file, node.name, bases, given)


def _assigned(body: Sequence[ast.stmt], variable: str) -> ast.expr | None:
    for statement in reversed(body):
        match statement:
            case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, value) if (
                target == variable
            ):
                return value
    return None


def _load_class(directory: Path, wanted: _Class) -> object:
    _make_importable(directory)
    top, *rest = wanted.file.relative_to(directory).with_suffix("").parts
    if "." in top or not _imports_from(top, directory):
        top = _import_under_own_name(directory / top / "__init__.py" if rest else wanted.file)
    return getattr(importlib.import_module(".".join([top, *rest]).removesuffix(".__init__")), wanted.name)


def _make_importable(directory: Path) -> None:
    # Last, so that a package's own copy of numpy or of Moorage never replaces the one that is running.
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
        _added_to_path.add(str(directory))
    importlib.invalidate_caches()


def _imports_from(module: str, directory: Path) -> bool:
    spec = importlib.util.find_spec(module)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and Path(place).parent.resolve() == directory.resolve() for place in places if place != "built-in")


def _import_under_own_name(file: Path) -> str:
    """For a module such as `queue.py`, whose name Python would find elsewhere first."""
    name = f"_moorage_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return name
