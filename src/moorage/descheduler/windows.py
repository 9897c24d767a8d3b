"""The times of the week at which a strategy may begin moves."""

import datetime
from typing import Annotated, Literal, get_args

import msgspec

from moorage.schema.decoding import Section

Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_Time = Annotated[str, msgspec.Meta(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")]


class Window(Section, frozen=True):
    """In UTC. It opens on each of `days`, and ends the next day if `end` is not after `start`."""

    start: _Time = "00:00"
    end: _Time = "00:00"
    days: Annotated[tuple[Day, ...], msgspec.Meta(min_length=1)] = get_args(Day)

    def is_open(self, now: datetime.datetime) -> bool:
        time, names = now.strftime("%H:%M"), get_args(Day)
        has_opened = names[now.weekday()] in self.days and time >= self.start
        if self.start < self.end:
            return has_opened and time < self.end
        return has_opened or (names[now.weekday() - 1] in self.days and time < self.end)
