"""The garbage collector's settings for loading a large fleet."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def rarely_collected() -> Iterator[None]:
    """A fleet is millions of objects that last until the end. Walking them again and again would double the time."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(20_000, middle, 1_000)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)
