"""Reads a command line into settings, by the rules of Go's pflag. It does no I/O."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from moorage import errors
from moorage.cli.flags import declare, values
from moorage.schema import spelling


@dataclass
class Words:
    """A command line, split into flags and positional arguments but not yet converted."""

    texts: dict[str, list[str]] = field(default_factory=dict)
    """Each flag's values in order, by its long name."""
    arguments: list[str] = field(default_factory=list)
    wants_help: bool = False


def parse(settings: type[declare.F], argv: Sequence[str]) -> declare.F:
    """Return the validated settings that `argv` asks for, or raise UsageError."""
    return convert(settings, split(settings, argv))


def split(settings: type[declare.Flags], argv: Sequence[str]) -> Words:
    named = [option for option in declare.options(settings) if not option.declared.positional]
    long = {option.name: option for option in named}
    short = {option.declared.short: option for option in named if option.declared.short}
    words = Words()
    rest = deque(argv)
    while rest:
        word = rest.popleft()
        if word == "--":
            words.arguments.extend(rest)
            break
        if word in ("-h", "--help"):
            words.wants_help = True
            break
        if word == "-" or not word.startswith("-"):
            words.arguments.append(word)
            continue
        for option, text in [_long_flag(word, long)] if word.startswith("--") else _short_flags(word, short, long):
            if text is None and option.kind.placeholder and not rest:
                raise errors.UsageError(f"--{option.name} needs a value")
            if text is None:
                text = rest.popleft() if option.kind.placeholder else "true"
            words.texts.setdefault(option.name, []).append(text)
    return words


def _long_flag(word: str, long: dict[str, declare.Option]) -> tuple[declare.Option, str | None]:
    spelt, equals, text = word[2:].partition("=")
    name = spelt.replace("_", "-")
    if name not in long:
        raise errors.UsageError(f"unknown flag --{spelt}{_nearest(name, long)}")
    return long[name], text if equals else None


def _short_flags(
    word: str, short: dict[str, declare.Option], long: dict[str, declare.Option]
) -> Iterator[tuple[declare.Option, str | None]]:
    """Read `-v4`, `-v=4` and `-v`, after any number of switches, as in `-Av4`."""
    for position, letter in enumerate(word[1:], start=2):
        if letter not in short:
            spelt = word[1:].partition("=")[0]
            raise errors.UsageError(f"unknown flag -{spelt}{_nearest(spelt, long)}")
        option, tail = short[letter], word[position:]
        if len(tail) > 1 and tail.startswith("="):
            yield option, tail[1:]
            return
        if option.kind.placeholder:
            yield option, tail or None
            return
        yield option, None


def _nearest(name: str, long: dict[str, declare.Option]) -> str:
    return spelling.suggestion(name, [f"--{known}" for known in (*long, "help")])


def convert(settings: type[declare.F], words: Words) -> declare.F:
    given: dict[tuple[str, ...], object] = {}
    arguments = deque(words.arguments)
    for option in declare.options(settings):
        if not option.declared.positional:
            if option.name in words.texts:
                given[option.path] = _value(option.kind, words.texts[option.name], label=f"--{option.name}")
        elif arguments:
            count = len(arguments) if option.kind.many else 1
            texts = [arguments.popleft() for _ in range(count)]
            given[option.path] = _value(option.kind, texts, label=option.declared.placeholder)
        elif option.declared.required:
            raise errors.UsageError(f"{option.declared.placeholder} is missing")
    if arguments:
        hint = " (a switch takes its value after =, as in --flag=false)" if arguments[0] in ("true", "false") else ""
        raise errors.UsageError(f'unexpected argument "{arguments[0]}"{hint}')
    result = declare.build(settings, given)
    result.validate()
    return result


def _value(kind: values.Kind, texts: list[str], *, label: str) -> object:
    # One at a time first, so that the message quotes the occurrence at fault.
    for text in texts:
        try:
            kind.parse([text])
        except ValueError as error:
            raise errors.UsageError(f'invalid value "{text}" for {label}: {error}') from None
    return kind.parse(texts)
