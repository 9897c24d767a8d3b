"""What a profile's plugins do outside decisions: start, poll and close. A failure is logged, and stops nothing else."""

import asyncio
import inspect
from collections.abc import Mapping
from typing import NoReturn

from moorage.framework import calls
from moorage.framework.handle import Handle, take_repeated
from moorage.framework.hooks import Hook
from moorage.framework.plugin import Plugin


class Lifetime:
    def __init__(self, plugins: Mapping[str, Plugin], handles: Mapping[str, Handle], caller: calls.Caller) -> None:
        self._plugins, self._handles, self._caller = plugins, handles, caller
        self._repeated: list[tuple[float, Hook]] = []

    async def start(self) -> None:
        await asyncio.gather(*map(self._start, self._plugins))

    async def poll(self) -> None:
        """Runs until it is cancelled, or returns at once if no plugin polls."""
        await asyncio.gather(*(self._repeat(seconds, hook) for seconds, hook in self._repeated))

    async def poll_once(self) -> None:
        for _, hook in self._repeated:
            await self._call(hook)

    async def close(self) -> None:
        for name, built in self._plugins.items():
            if getattr(built, "close", None):
                await self._call(Hook.of(name, "close", built, "close"))

    async def _start(self, name: str) -> None:
        built, handle = self._plugins[name], self._handles[name]
        if getattr(built, "start", None):
            await self._call(Hook.of(name, "start", built, "start"), handle)
        for seconds, function in take_repeated(handle):

            async def call(function: object = function) -> None:
                if callable(function) and inspect.isawaitable(result := function()):
                    await result

            method = getattr(function, "__name__", "every")
            self._repeated.append((seconds, Hook(name, "every", built, method, call, is_async=True)))

    async def _repeat(self, seconds: float, hook: Hook) -> NoReturn:
        while True:
            await asyncio.sleep(seconds)
            await self._call(hook)

    async def _call(self, hook: Hook, *arguments: object) -> None:
        try:
            await hook.wait_for(*arguments)
        except BaseException as error:
            self._caller.broke(hook, error)
