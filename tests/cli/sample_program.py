"""Two small commands, run as a real process by the tests of logging, endpoints and signals."""

import asyncio
import logging
import signal
import sys
import threading
import time
import warnings

import structlog

from moorage import errors
from moorage.cli import main
from moorage.cli.flags.command import Command
from moorage.cli.flags.declare import flag
from moorage.cli.groups import service
from moorage.runtime import process


class Settings(service.Service):
    """Sample"""

    do: str = flag("serve", "What to do.")


async def serve(runtime):
    ready = asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGUSR1, ready.set)
    loop.add_signal_handler(signal.SIGUSR2, hang)
    runtime.health.add_readiness("caches", lambda: None if ready.is_set() else "still listing")
    await runtime.stop.wait()
    print("finished")


def hang():
    print("hanging", flush=True)
    while True:
        time.sleep(1)


async def fail(runtime):
    raise errors.Failure("the Lease is lost")


def log_everything():
    log = structlog.get_logger()
    log.debug("Detail")
    log.info("Placed", binding="a\x1b[2J\nforged line", level_of=float("nan"), msg="clash")
    logging.getLogger("library").warning("From %s", "a library")
    logging.getLogger("library").debug("Library detail")
    warnings.warn("A warning", stacklevel=1)
    thread = threading.Thread(target=lambda: 1 / 0)
    thread.start()
    thread.join()
    raise RuntimeError("unexpected\nforged line")


def run(settings, invocation):
    if settings.do == "log":
        log_everything()
    while settings.do == "print":
        print("line")
    return process.run(settings.endpoints.addresses(), {"serve": serve, "fail": fail}[settings.do])


COMMAND = Command(settings=Settings, run=run)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts background jobs with it ignored.
    main.COMMANDS["sample"] = main.Listing("__main__", "A sample.")
    sys.exit(main.main(["sample", *sys.argv[1:]]))
