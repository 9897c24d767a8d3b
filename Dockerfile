# The runtime image: the moorage command and nothing else. The folders under images/ build on it.
# Any base with a shell, libstdc++, Python 3.11 or later, and either apt or strip will do.
# hack/build-images builds them all.
ARG BASE_IMAGE=python:3.13-slim

# hadolint ignore=DL3006
FROM ${BASE_IMAGE} AS build
ENV PIP_CONSTRAINT=/src/constraints.txt PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# pip stays behind in /opt/builder.
RUN python3 -m venv /opt/builder && python3 -m venv --without-pip /opt/moorage

# Dependencies first, so that a change to the source reuses this layer. The secrets are for a private package index.
COPY pyproject.toml constraints.txt images/runtime/install-dependencies ./
RUN --mount=type=secret,id=pip-conf,target=/etc/pip.conf --mount=type=secret,id=pip-ca ./install-dependencies

COPY README.md LICENSE ./
COPY src src
RUN /opt/builder/bin/hatchling build --target wheel \
 && /opt/builder/bin/pip --python /opt/moorage/bin/python install --no-index --no-deps --no-compile dist/*.whl \
 && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/moorage/lib/python3*/site-packages/moorage

# hadolint ignore=DL3006
FROM ${BASE_IMAGE}
COPY --from=build /opt/moorage /opt/moorage
COPY images/runtime/await-ready /opt/moorage/bin/
# Importing everything shows that the base has the system libraries needed. It also compiles the parts of the standard
# library in use, which the official images ship without bytecode and a read-only root could never cache.
RUN ["/opt/moorage/bin/python", "-c", "import moorage, pkgutil; [__import__(m.name) for m in pkgutil.walk_packages(moorage.__path__, 'moorage.') if not m.name.endswith(('__main__', 'testing'))]"]

ARG VERSION=0.1.0
ARG REVISION=""
ARG CREATED=""
ENV PATH=/opt/moorage/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1 \
    MOORAGE_BUILD_COMMIT=$REVISION MOORAGE_BUILD_DATE=$CREATED
LABEL org.opencontainers.image.title="moorage" \
      org.opencontainers.image.description="A scheduler, descheduler and estimator for Karmada" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="$VERSION" \
      org.opencontainers.image.revision="$REVISION" \
      org.opencontainers.image.created="$CREATED"
USER 65532:65532
ENTRYPOINT ["moorage"]
