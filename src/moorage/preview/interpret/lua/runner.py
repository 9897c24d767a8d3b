"""Starts the process that runs scripts, and calls it.

It is a process because nothing else can stop Lua inside one of its C functions, such as a slow pattern match.
"""

import contextlib
import signal
import subprocess
import sys
import weakref
from typing import IO, Any, cast

import msgspec

CPU_SECONDS = 1
MEMORY_BYTES = 64 << 20


class Call(msgspec.Struct):
    script: str
    function: str
    """Empty to only compile the script."""
    arguments: list[Any]
    for_quota: bool


class Answer(msgspec.Struct):
    results: list[Any] = []
    error: str = ""
    is_past_limit: bool = False


class ScriptFailed(Exception):
    pass


class Runner:
    def __init__(self, *, for_quota: bool) -> None:
        self._for_quota = for_quota
        self._process: subprocess.Popen[bytes] | None = None
        self._past_limit: dict[str, str] = {}
        """These scripts are not run again, or each of a thousand objects would cost a second."""

    def call(self, script: str, function: str = "", *arguments: Any) -> list[Any]:
        """The function's first two results. Raises ScriptFailed."""
        if script in self._past_limit:
            raise ScriptFailed(self._past_limit[script])
        answer = self._ask(Call(script, function, list(arguments), self._for_quota))
        if answer.is_past_limit:
            self._past_limit[script] = answer.error
        if answer.error:
            raise ScriptFailed(answer.error)
        return answer.results

    def _ask(self, call: Call) -> Answer:
        if self._process is None:
            # -P keeps the repository under review, which is the current folder, from supplying modules.
            command = [sys.executable, "-P", "-m", f"{__package__}.process"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            weakref.finalize(self, self._process.communicate)
        calls, answers = (cast(IO[bytes], each) for each in (self._process.stdin, self._process.stdout))
        with contextlib.suppress(BrokenPipeError):
            calls.write(msgspec.json.encode(call) + b"\n")
            calls.flush()
        if line := answers.readline():
            return msgspec.json.decode(line, type=Answer)
        status, self._process = self._process.wait(), None
        if status == -signal.SIGPROF:
            return Answer(error=f"it ran for more than {CPU_SECONDS} s", is_past_limit=True)
        return Answer(error=f"its process ended with status {status}", is_past_limit=True)
