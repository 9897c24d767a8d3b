# Ships a plugin package as an image for the chart's scheduler.pluginSources. The context is the package's folder:
#
#   docker build -f images/plugin/Dockerfile -t registry.example.com/platform/my-plugin:1.0.0 path/to/my-plugin
#
# Use the BASE_IMAGE that Moorage's own images were built on, so that compiled dependencies fit their Python.
ARG BASE_IMAGE=python:3.13-slim

# hadolint ignore=DL3006
FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
RUN python3 -m venv /opt/builder
COPY . .
# --no-deps, since Moorage and its libraries are already in the scheduler's image. List any others in requirements.txt.
RUN --mount=type=secret,id=pip-conf,target=/etc/pip.conf --mount=type=secret,id=pip-ca \
    if [ -s /run/secrets/pip-ca ]; then export PIP_CERT=/run/secrets/pip-ca; fi \
 && touch requirements.txt \
 && /opt/builder/bin/pip install --no-cache-dir --target /plugins -r requirements.txt \
 && /opt/builder/bin/pip install --no-cache-dir --target /plugins --no-deps .

# The chart runs `cp` in this image. The base has it, and the nodes already hold the base's layers.
# hadolint ignore=DL3006
FROM ${BASE_IMAGE}
COPY --from=build /plugins /plugins
USER 65532:65532
