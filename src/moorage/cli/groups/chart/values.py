"""Reads from the Helm chart's values what decides a placement, as the chart's templates hand it to the scheduler."""

import atexit
import functools
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from moorage.api.merge import merge_patch
from moorage.cli.flags import declare
from moorage.cli.groups import config_keys
from moorage.cli.groups.decision_flags import DecisionFlags
from moorage.cli.groups.estimator_client import OptionalEstimatorClient
from moorage.cli.groups.features import Features
from moorage.config.scheduler_config import SchedulerConfiguration
from moorage.schema import config_file, decoding
from moorage.schema.config_file import ConfigFile
from moorage.schema.decoding import fields
from moorage.schema.documents import Document, FieldPath, format_path
from moorage.schema.faults import Fault, InvalidConfiguration

ESTIMATORS = "enable-scheduler-estimator"
_FILE_NAME = re.compile(r"[-_a-zA-Z0-9][-._a-zA-Z0-9]{0,252}")
_LIST = tuple[str, ...]
DECIDING = {
    option.name: option
    for group in (DecisionFlags, Features, OptionalEstimatorClient)
    for option in declare.options(group)
    if option.declared.value and (group is not OptionalEstimatorClient or option.name == ESTIMATORS)
}
"""The flags that affect a decision and that the chart has a value for."""


def _types(section: str) -> dict[str, Any]:
    """The chart takes a list of names as a comma string too."""
    kinds = {tuple(each.declared.value.split(".")): each.kind.written for each in DECIDING.values()}
    return {key: str | list[str] if kind == _LIST else kind for (at, key), kind in kinds.items() if at == section}


_SCHEDULER = _types("scheduler") | {
    "pluginSources": [fields({"files": dict[str, str]}, complete=False)],
    "config": dict,
    "extraArgs": [str],
}
# Without its own entry, `descheduler` would pass for a misspelling.
_VALUES = fields({"scheduler": fields(_SCHEDULER), "karmada": fields(_types("karmada")), "descheduler": Any})


class Argument(NamedTuple):
    """A flag that the chart would pass."""

    name: str
    text: str
    place: str
    """The file, line and key that it comes from."""


class Values:
    """Later files and documents are merged into earlier ones, as by Helm. Raises InvalidConfiguration."""

    def __init__(self, paths: Sequence[Path]) -> None:
        read = [(str(path), config_file.all_documents(config_file.contents(path), str(path))) for path in paths]
        self._files = [(name, each) for name, documents in read for each in documents if each.value is not None]
        self.empty = [name for name, documents in read if all(each.value is None for each in documents)]
        if faults := [
            f"{name}:{each.line_of(fault.path)}: {fault}" for name, each in self._files for fault in _faults(each)
        ]:
            raise InvalidConfiguration(faults)
        self._merged: dict[str, Any] = functools.reduce(merge_patch, (each.value for _, each in self._files), {})
        self._scheduler: dict[str, Any] = self._merged.get("scheduler", {})

    @property
    def has_plugins_elsewhere(self) -> bool:
        return not all(self._plugin_files)

    @property
    def has_inline_plugins(self) -> bool:
        return any(self._plugin_files)

    def write_inline_plugins(self) -> Iterator[Path]:
        """A folder for each source with `files`, which lasts as long as the process."""
        for at, files in enumerate(self._plugin_files):
            if odd := [name for name in files if not _FILE_NAME.fullmatch(name)]:
                place = self._place(("scheduler", "pluginSources", at, "files"))
                raise InvalidConfiguration([f"{place}: {odd[0]!r} cannot be a key of a ConfigMap"])
            if files:
                folder = Path(tempfile.mkdtemp(prefix=f"moorage-pluginSources-{at}-"))
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
                for name, text in files.items():
                    (folder / name).write_text(text, encoding="utf-8")
                yield folder

    @property
    def _plugin_files(self) -> list[dict[str, str]]:
        return [each.get("files") or {} for each in self._scheduler.get("pluginSources", [])]

    @functools.cached_property
    def config(self) -> ConfigFile[SchedulerConfiguration] | None:
        if not (written := self._scheduler.get("config")):
            return None
        place = ("scheduler", "config")
        return config_file.embedded(written, *self._last_with(place), place, config_keys.WholeFile)

    def arguments(self) -> Iterator[Argument]:
        for name, option in DECIDING.items():
            path = tuple(option.declared.value.split("."))
            value = _at(self._merged, path)
            text = ",".join(names_in(value)) if value and option.kind.written == _LIST else value
            if isinstance(value, dict):
                for key, is_on in value.items():
                    yield Argument(name, f"{key}={_text(is_on)}", self._place((*path, key)))
            elif (text or type(text) is int) and (name != "scheduler-name" or self._has_profile(str(text))):
                yield Argument(name, _text(text), self._place(path))
        yield from self._extra_arguments(self._scheduler.get("extraArgs", []))

    @property
    def enables_estimators(self) -> bool | None:
        said = [each.text for each in self.arguments() if each.name == ESTIMATORS]
        return said[-1].lower() in ("1", "t", "true") if said else None

    def _has_profile(self, name: str) -> bool:
        profiles = self.config.value.profiles if self.config else ()
        return not profiles or any(each.scheduler_name in ("", None, name) for each in profiles)

    def _extra_arguments(self, words: Sequence[str]) -> Iterator[Argument]:
        for at, word in enumerate(words):
            if word.startswith("--"):
                flag, equals, text = word[2:].partition("=")
                following = [each for each in words[at + 1 : at + 2] if not each.startswith("--")]
                place = self._place(("scheduler", "extraArgs", at))
                yield Argument(flag.replace("_", "-"), text if equals else [*following, "true"][0], place)

    def _place(self, path: FieldPath) -> str:
        name, document = self._last_with(path)
        return f"{name}:{document.line_of(path)}: {format_path(path)}"

    def _last_with(self, path: FieldPath) -> tuple[str, Document]:
        # Helm replaces a list whole.
        keys = list(itertools.takewhile(lambda step: isinstance(step, str), path))
        return next(each for each in reversed(self._files) if _at(each[1].value, keys) is not None)


def names_in(written: str | Sequence[str]) -> list[str]:
    """Of a list or a comma string."""
    return list(filter(None, map(str.strip, (written if isinstance(written, str) else ",".join(written)).split(","))))


def _text(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.2f}" if isinstance(value, float) else str(value)  # YAML reads the version 1.20 as the number 1.2.


def _at(value: Any, keys: Sequence[str | int]) -> Any:
    return functools.reduce(lambda within, key: within.get(key) if isinstance(within, dict) else None, keys, value)


def _faults(document: Document) -> Sequence[Fault]:
    """Keys that are not ours to read are left to the chart's schema."""
    value = document.value
    if isinstance(value, dict) and not value.keys() & {"scheduler", "karmada"}:
        if "kind" in value:
            return [Fault(("kind",), "this is a Kubernetes object, not the chart's values")]
        # As in the values of a chart that has this one as a dependency.
        if nested := [key for key in value if _at(value, [key, "scheduler"]) or _at(value, [key, "karmada"])]:
            return [Fault((nested[0],), "the chart's values must be at the top of the file")]
    return decoding.check(value, _VALUES)[0]
