"""`moorage new-plugin`: writes an installable package with one working plugin and its tests."""

import keyword
import os
import re
import shlex
from pathlib import Path

from moorage import errors
from moorage import plugins as built_in
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import Flags, argument

_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
_LONGEST_NAME = 63


class Settings(Flags):
    name: str = argument("NAME", "What --plugins and the configuration file will call it, such as NeedsGpu.")
    directory: Path = argument("DIR", "Where to write the package. No file there is overwritten.")


def run(settings: Settings, invocation: Invocation) -> int:
    _check_name(settings.name)
    directory, files = settings.directory, _files(settings.name)
    if taken := [path for path in files if os.path.lexists(directory / path)]:
        raise errors.UsageError(f"{directory} already has {', '.join(taken)}; nothing was written")
    try:
        for path, text in files.items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_text(text, encoding="utf-8")
            print("Wrote", errors.printable(str(directory / path)))
    except OSError as error:
        raise errors.UsageError(f"{error.filename or directory}: cannot be written: {error.strerror}") from None
    # pip would look a bare name up in the package index.
    place = errors.printable(shlex.quote(os.path.join(os.curdir, directory)))  # noqa: PTH118
    print(f"\nNext:\n  pip install -e {place} pytest\n  pytest {place}")
    print(f"  {invocation.program} plugins --plugins='*,{settings.name}'")
    return 0


def _check_name(name: str) -> None:
    from moorage.config import registry

    if not registry.is_name(name) or len(name) > _LONGEST_NAME:
        raise errors.UsageError(f'"{name[:100]}" cannot name a plugin: {registry.NAME_RULE}, at most {_LONGEST_NAME}')
    if any(each.name == name for each in built_in.BUILT_IN):
        raise errors.UsageError(f"{name} is a built-in plugin; choose another name")


def _files(name: str) -> dict[str, str]:
    import jinja2

    words = _WORD.findall(name)
    class_name = "".join(word[0].upper() + word[1:] for word in words)
    if keyword.iskeyword(class_name):
        class_name += "Plugin"
    package = "_".join(["moorage", *words]).lower()
    paths = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "scheduler.yaml": "scheduler.yaml",
        f"src/{package}/__init__.py": "plugin.py",
        f"tests/test_{package.removeprefix('moorage_')}.py": "test.py",
    }
    # Nothing to escape: the name has been checked, and none of this is HTML.
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("moorage.cli.commands", "scaffold"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    values = {"name": name, "class_name": class_name, "package": package, "distribution": package.replace("_", "-")}
    return {path: templates.get_template(f"{source}.jinja").render(values) for path, source in paths.items()}


COMMAND = Command(settings=Settings, run=run)
