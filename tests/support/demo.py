"""What hack/demo runs: the tests' control plane with played members, all programs, and a story to watch."""

import contextlib
import re
import shlex
import shutil
import signal
import sys
import time
from pathlib import Path

import yaml

from moorage import testing
from tests.support.plane import CLUSTERS, Plane, eventually, missing_programs
from tests.support.played_members import PlayedMembers

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = EXAMPLES / "demo" / "scheduler.yaml"
DRAINED = "eu-west-2"

INVITATION = """
Open {url} and watch. To join in, from another terminal:

  export KUBECONFIG={kubeconfig} PATH={tools}:$PATH
  kubectl patch rb api-deployment --type=merge -p '{{"spec":{{"replicas":40}}}}'
  hack/run status --kubeconfig $KUBECONFIG --config examples/demo/scheduler.yaml

Ctrl-C stops everything. The programs' logs are in {logs}.
"""


def gpu_job(namespace, name, gpus):
    size = {"replicas": gpus, "requests": {"cpu": "1", "memory": "2Gi", "nvidia.com/gpu": "1"}}
    return testing.binding(
        name,
        namespace=namespace,
        kind="Job",
        **size,
        strategy="Aggregated",
        max_clusters=1,
    )


class Demo:
    def __init__(self, plane, flags=(), start_seconds=4):
        self.plane, self._members = plane, PlayedMembers(plane, start_seconds)
        plane.create(*_objects("clusters.yaml"))
        config = f"--config={CONFIG}"
        self.programs = [
            plane.moorage("scheduler", config, *flags),
            plane.moorage(
                "descheduler", f"--config={EXAMPLES / 'demo/descheduler.yaml'}", f"--scheduler-config={CONFIG}"
            ),
            plane.spawn(
                sys.executable, "-m", "moorage", "console", f"--kubeconfig={plane.kubeconfig()}", config, "--port=0"
            ),
        ]
        self.url = self.play_until(lambda: re.search(r"http://\S+", self.programs[-1].log()))[0]

    def story(self):
        """Says each thing as it does it, and then waits for the caller."""
        plane = self.plane
        plane.create(*_objects("bindings.yaml"))
        yield "Three workloads arrive, and are placed."
        plane.create(gpu_job("students", "thesis", 4), gpu_job("students", "sweep", 8))
        yield "The students take every free GPU, borrowing what research leaves idle."
        plane.create(gpu_job("students", "homework", 2), gpu_job("students", "project", 4))
        yield "Two more of their jobs have to wait. See Queues."
        plane.create(gpu_job("research", "finetune", 8))
        yield "Research wants its guarantee back, and preempts a job of the students. See Activity."
        taint = {"key": "moorage/drain", "effect": "NoSchedule"}
        plane.patch(f"{CLUSTERS}/{DRAINED}", {"spec": {"taints": [taint]}})
        yield f"{DRAINED} is drained: its replicas go only once others are ready."

    def play_until(self, condition, timeout=120):
        def played():
            for program in self.programs:
                if program.poll() is not None:
                    raise SystemExit(f"A program has ended:\n{program.log()[-3000:]}")
            self._members.step()
            return condition()

        return eventually(played, timeout=timeout, interval=0.3)

    def play(self, seconds):
        end = time.monotonic() + seconds
        self.play_until(lambda: time.monotonic() > end, timeout=seconds + 120)


def _objects(file):
    return filter(None, yaml.safe_load_all((EXAMPLES / "fleet" / file).read_text()))


def main():
    if missing := missing_programs() + ([] if shutil.which("kubectl") else ["kubectl"]):
        return f"The demo needs {', '.join(missing)}. Install micromamba, and hack/demo fetches them."
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print("Starting etcd, kube-apiserver, the scheduler, the descheduler and the console on loopback.", flush=True)
    with contextlib.suppress(KeyboardInterrupt), Plane() as plane:
        demo = Demo(plane, sys.argv[1:])
        tools = shlex.quote(str(Path(shutil.which("kubectl")).parent))
        print(INVITATION.format(url=demo.url, kubeconfig=plane.kubeconfig(), tools=tools, logs=plane.home), flush=True)
        demo.play(10)
        for line in demo.story():
            print(line, flush=True)
            demo.play(15)
        print("That is the story. The members play on.", flush=True)
        while True:
            demo.play(3600)
    return 0


if __name__ == "__main__":
    sys.exit(main())
