"""When a CronJob starts its Jobs."""

import datetime
import math
import zoneinfo

import cronsim

from moorage.api import wire
from moorage.schema import durations

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule(wire.Wire, frozen=True, omit_defaults=True):
    """These fields of a CronJob's spec. The last two are Argo's, of a CronWorkflow."""

    schedule: str = ""
    time_zone: str | None = None
    schedules: tuple[str, ...] = ()
    timezone: str | None = None

    def has_run_between(self, start: float, end: float, *, last_run: float) -> bool:
        """After `start`, up to `end`. True if the schedule or its time zone cannot be read."""
        zone = self.time_zone or self.timezone
        try:
            return any(_next_run(each, zone, start, last_run) <= end for each in self.schedules or [self.schedule])
        except (cronsim.CronSimError, zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            return True


def _next_run(schedule: str, zone: str | None, after: float, last_run: float) -> float:
    words = schedule.replace("?", "*").split()
    if words and words[0].startswith(("TZ=", "CRON_TZ=")):
        zone = words.pop(0).partition("=")[2]
    if words[:1] == ["@every"]:
        period = max(1.0, durations.parse("".join(words[1:])))
        return last_run + ((after - last_run) // period + 1) * period
    local = datetime.datetime.fromtimestamp(after, zoneinfo.ZoneInfo(zone) if zone else datetime.UTC)
    following = next(cronsim.CronSim(_for_cronsim(" ".join(words)), local), None)
    return following.timestamp() if following else math.inf


def _for_cronsim(text: str) -> str:
    """Kubernetes runs on either day field's days unless one is a bare star. cronsim also takes `*/2` for a star."""
    minute, hour, day, month, weekday = _NAMED.get(text, text).split()
    return " ".join((minute, hour, day.replace("*/", "1-31/"), month, weekday.replace("*/", "0-6/")))
