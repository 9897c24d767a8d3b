"""What a process has used, from /proc."""

import os
import re
from pathlib import Path


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def mib(process, *, peak=True):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) / 1024)


def idle_seconds():
    """Of all the machine's cores together."""
    return int(Path("/proc/stat").read_text().split()[4]) / os.sysconf("SC_CLK_TCK")
