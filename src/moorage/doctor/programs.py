"""One of Karmada's programs as a Deployment runs it: its flags, its image and the Secrets behind its files."""

import contextlib
import dataclasses
import itertools
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from moorage.doctor.objects import Container, Deployment, PodSpec

_REFERENCE = re.compile(r"\$\$|\$\(([^)]+)\)")
_SHELL_OPERATOR = re.compile(r"[;&|]+|\d?[<>].*")


class Flag(NamedTuple):
    value: Any
    texts: Sequence[str]
    is_inert: bool
    chart_path: str
    """Of the chart value that sets it, with dots. Empty if there is none."""
    chart_value: object
    """None if it is the chart's default."""


class CommandLine(NamedTuple):
    flags: Mapping[str, Flag]
    refused: Sequence[str]
    """The names of flags that Moorage does not know, or whose values it does not accept."""


FlagReader = Callable[[str, Sequence[str]], CommandLine]
"""Takes `scheduler` or `descheduler`, and the arguments."""


class SecretKey(NamedTuple):
    secret: str
    key: str


@dataclasses.dataclass(frozen=True)
class Running:
    deployment: Deployment
    container: Container
    arguments: Sequence[str]

    @property
    def name(self) -> str:
        return self.deployment.metadata.name

    @property
    def namespace(self) -> str:
        return self.deployment.metadata.namespace

    @property
    def pod(self) -> PodSpec:
        return self.deployment.spec.template.spec

    @property
    def pod_labels(self) -> Mapping[str, str]:
        return self.deployment.spec.template.metadata.labels

    @property
    def image(self) -> tuple[str, str]:
        """The last part of its repository, and its tag."""
        name, _, tag = self.container.image.partition("@")[0].rpartition("/")[2].partition(":")
        return name, tag


@dataclasses.dataclass(frozen=True)
class Program(Running):
    """A scheduler or a descheduler, whose flags Moorage shares."""

    component: str
    command_line: CommandLine

    def flag(self, name: str, default: Any = None) -> Any:
        return self.command_line.flags[name].value if name in self.command_line.flags else default

    @property
    def asks_estimators(self) -> bool:
        return self.component == "descheduler" or bool(self.flag("enable-scheduler-estimator"))

    def secret_behind(self, flag: str) -> SecretKey | None:
        """Where the file that a flag names comes from, if that is a Secret."""
        path = PurePosixPath(self.flag(flag, ""))
        mounts = [each for each in self.container.volume_mounts if path.is_relative_to(each.mount_path)]
        if not mounts:
            return None
        mount = max(mounts, key=lambda each: len(each.mount_path))
        file = str(PurePosixPath(mount.sub_path) / path.relative_to(mount.mount_path))
        sources = [source for each in self.pod.volumes if each.name == mount.name for source in each.secrets]
        named = [(each, item.key) for each in sources for item in each.items if item.path == file]
        found = named or [(each, file) for each in sources if not each.items]
        # Of several whole Secrets in one folder, the pod does not say which has the file.
        return SecretKey(found[0][0].secret_name or found[0][0].name, found[0][1]) if len(found) == 1 else None


def running(component: str, deployments: Iterable[Deployment]) -> Iterator[Running]:
    """Those that run `karmada-COMPONENT`, whatever they and their images are called."""
    for deployment in deployments:
        for container in deployment.spec.template.spec.containers:
            if (arguments := _arguments(f"karmada-{component}", container)) is not None:
                yield Running(deployment, container, arguments)


def with_flags(found: Running, component: str, read: FlagReader) -> Program:
    return Program(found.deployment, found.container, found.arguments, component, read(component, found.arguments))


def _arguments(program: str, container: Container) -> list[str] | None:
    known = {each.name: each.value for each in container.env if each.value_from is None}
    words = [
        _REFERENCE.sub(lambda found: known.get(found[1], found[0]) if found[1] else "$", each)
        for each in (*container.command, *container.args)
    ]
    if container.command and "-c" in words[1:-1] and PurePosixPath(words[0]).name.endswith("sh"):
        with contextlib.suppress(ValueError):
            words = shlex.split(words[words.index("-c") + 1].replace("\\\n", " "))
    for at, word in enumerate(words):
        if PurePosixPath(word).name == program and (at == 0 or not words[at - 1].startswith("--")) and "=" not in word:
            return list(itertools.takewhile(lambda each: not _SHELL_OPERATOR.fullmatch(each), words[at + 1 :]))
    is_entry_point = not container.command and re.search(rf"(^|/){program}([:@]|$)", container.image)
    return words if is_entry_point else None
