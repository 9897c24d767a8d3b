ARG RUNTIME_IMAGE=localhost/moorage:0.1.0

# hadolint ignore=DL3006
FROM ${RUNTIME_IMAGE}
# The command in Karmada's own Deployment, so that swapping only the image works.
COPY karmada-descheduler /bin/
LABEL org.opencontainers.image.title="moorage-descheduler"
ENTRYPOINT ["moorage", "descheduler"]
