"""Small helpers for tests of moorage.kube."""

import asyncio
import contextlib
import json
import sys

from prometheus_client import CollectorRegistry

from moorage.kube.client import connect
from moorage.kube.credentials import Credentials

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": name}, "data": data}


def encoded(obj):
    return json.dumps(obj).encode()


@contextlib.asynccontextmanager
async def client_for(kubeconfig, registry=None, **options):
    async with connect(await Credentials.load(str(kubeconfig)), registry or CollectorRegistry(), **options) as client:
        yield client


@contextlib.asynccontextmanager
async def running(coroutine):
    """Run a coroutine in the background. If it fails unobserved, so does the test."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


def exec_entry(script, *args, **fields):
    """A kubeconfig user whose credentials come from a few lines of Python."""
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    return {"exec": plugin | {"args": ["-S", "-c", script, *map(str, args)]} | fields}


def exec_credential(**status):
    return json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status})
