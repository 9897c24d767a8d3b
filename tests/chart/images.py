"""Builds the images with buildah, in a store of their own, and runs them in bubblewrap. Neither needs a daemon."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.chart.tools import ROOT, need, run

REGISTRY = "localhost/test"
BASE_ARCHIVE = ROOT / ".tools" / "base-image.tar"


class Images:
    def __init__(self, home):
        need("buildah", "bwrap")
        self.base = os.environ.get("MOORAGE_TEST_BASE_IMAGE")
        if sys.platform != "linux" or os.geteuid() != 0 or not (self.base or BASE_ARCHIVE.exists()):
            pytest.skip("running the images needs Linux, root and the base image that `hack/setup images` makes")
        settings = home / "storage.conf"
        settings.write_text(
            f'[storage]\ndriver = "{_driver(home)}"\ngraphroot = "{home}/graph"\nrunroot = "{home}/run"\n'
        )
        self._env = os.environ | {"CONTAINERS_STORAGE_CONF": str(settings), "BUILDAH_ISOLATION": "chroot"}
        self._roots = {}

    def buildah(self, *argv):
        return run("buildah", *argv, env=self._env).strip()

    def build(self, *flags):
        """Run hack/build-images, and return the names of what it built."""
        if not self.base:
            container = self.buildah("from", "scratch")
            self.buildah("add", container, BASE_ARCHIVE, "/")
            self.buildah("commit", "--rm", container, "localhost/base")
            self.base = "localhost/base"
        flags = ("--engine=buildah", f"--registry={REGISTRY}", f"--base={self.base}", *flags)
        return run(ROOT / "hack/build-images", *flags, env=self._env).split()

    def close(self):
        self.buildah("rm", "--all")
        self.buildah("rmi", "--all", "--force")

    def config(self, image):
        return json.loads(self.buildah("inspect", "--type=image", image))["OCIv1"]["config"]

    def root(self, image):
        if image not in self._roots:
            self._roots[image] = Path(self.buildah("mount", self.buildah("from", "--pull-never", image)))
        return self._roots[image]

    def command(self, image, *, command=None, args=(), env=None, user=None, mounts=()):
        """The argv that runs an image on a read-only root, without privileges, on this machine's network.

        A mount is a source, a target and whether it is read-only.
        """
        config, root = self.config(image), self.root(image)
        argv = ["bwrap", "--ro-bind", root, "/", "--dev", "/dev", "--proc", "/proc"]
        for source, target, read_only in mounts:
            point = root / target.lstrip("/")
            (point.parent if source.is_file() else point).mkdir(parents=True, exist_ok=True)
            point.touch()
            argv += ["--ro-bind" if read_only else "--bind", source, target]
        argv += ["--unshare-pid", "--die-with-parent", "--clearenv", "--chdir", config.get("WorkingDir") or "/"]
        inherited = {"PATH": "/usr/local/bin:/usr/bin:/bin"} | dict(
            pair.split("=", 1) for pair in config.get("Env", [])
        )
        for name, value in (inherited | (env or {})).items():
            argv += ["--setenv", name, value]
        uid, gid = (user or config["User"]).split(":")
        argv += ["/usr/bin/setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "--no-new-privs"]
        return [*argv, "--inh-caps=-all", "--bounding-set=-all", *(command or config["Entrypoint"]), *args]


def _driver(home):
    """Overlays cannot be stacked on an overlay, which is what a container's own root usually is."""
    return "vfs" if run("stat", "--file-system", "--format=%T", home).strip() == "overlayfs" else "overlay"
