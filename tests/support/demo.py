"""What hack/demo runs: the tests' control plane, the example fleet and a scheduler, until interrupted."""

import contextlib
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

from tests.support.plane import Plane, eventually, missing_programs

FLEET = Path(__file__).parents[2] / "examples" / "fleet"

INVITATION = """
In another terminal:

  export KUBECONFIG={kubeconfig} PATH={tools}:$PATH
  kubectl get clusters
  kubectl patch rb {binding} --type=merge -p '{{"spec":{{"replicas":40}}}}'
  kubectl get rb
  kubectl get events

The scheduler's log follows. Ctrl-C stops everything.
"""


def demonstrate(plane, flags):
    objects = [obj for path in sorted(FLEET.glob("*.yaml")) for obj in yaml.safe_load_all(path.read_text()) if obj]
    plane.create(*objects)
    scheduler = plane.moorage("scheduler", *flags)

    def settled():
        return scheduler.poll() is not None or all(binding.get("status") for binding in plane.bindings())

    with contextlib.suppress(AssertionError):  # Under some flags, such as --dry-run, nothing is ever written.
        eventually(settled)
    if scheduler.poll() is None:
        kubeconfig, kubectl = plane.kubeconfig(), shutil.which("kubectl")
        subprocess.run([kubectl, f"--kubeconfig={kubeconfig}", f"--cache-dir={plane.home}", "get", "rb"], check=True)
        binding, tools = plane.bindings()[0]["metadata"]["name"], shlex.quote(str(Path(kubectl).parent))
        print(INVITATION.format(kubeconfig=kubeconfig, tools=tools, binding=binding))
    with scheduler.log_path.open(errors="replace") as log:
        while True:
            status = scheduler.poll()
            print(log.read(), end="", flush=True)
            if status is not None:
                return status
            time.sleep(0.2)


def main():
    if missing := missing_programs() + ([] if shutil.which("kubectl") else ["kubectl"]):
        return f"The demo needs {', '.join(missing)}. Install micromamba, and hack/demo fetches them."
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print("Starting etcd, kube-apiserver and the scheduler on loopback.", flush=True)
    with contextlib.suppress(KeyboardInterrupt), Plane() as plane:
        return demonstrate(plane, sys.argv[1:])
    return 0


if __name__ == "__main__":
    sys.exit(main())
