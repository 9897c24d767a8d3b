"""Shell completion. The scripts ask the program itself for candidates, so they never go stale."""

import re
import shlex
from collections.abc import Sequence

from moorage import errors
from moorage.cli.flags import declare

REQUEST = "__complete"
"""The hidden command that the scripts call, with the words before the cursor's."""

_SCRIPTS = {
    "bash": """\
{function}() {{
  local IFS=$'\\n'
  COMPREPLY=($(compgen -W "$({program} {request} "${{COMP_WORDS[@]:1:COMP_CWORD}}" 2>/dev/null)" \\
    -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F {function} {program}""",
    "zsh": """\
#compdef {program}
{function}() {{
  compadd -- ${{(f)"$({program} {request} "${{(@)words[2,CURRENT]}}" 2>/dev/null)"}} || _files
}}
compdef {function} {program}""",
    "fish": """\
function {function}
  set -l current (commandline -ct)
  {program} {request} (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c {program} -a '({function})'""",
}
SHELLS = tuple(_SCRIPTS)


def script(program: str, argv: Sequence[str]) -> str:
    if len(argv) != 1 or argv[0] not in _SCRIPTS:
        raise errors.UsageError(f"name one shell ({', '.join(SHELLS)}), as in: source <({program} completion bash)")
    function = "_" + re.sub(r"\W", "_", program)
    return _SCRIPTS[argv[0]].format(program=shlex.quote(program), function=function, request=REQUEST)


def candidates(settings: type[declare.Flags], words: Sequence[str]) -> list[str]:
    """List what the last of `words` could become. With nothing to offer, the shell completes file names."""
    options = [option for option in declare.options(settings) if not option.declared.positional]
    if words[-1].startswith("-"):
        return [f"--{option.name}" for option in options if not option.declared.inert] + ["--help"]
    # bash makes a word of the = in --flag=value.
    previous = next((word for word in reversed(words[:-1]) if word != "="), "")
    for option in options:
        if previous in (f"--{option.name}", f"-{option.declared.short}"):
            return list(option.kind.choices)
    return []
