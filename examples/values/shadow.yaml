# Before a takeover: decide everything that Karmada's scheduler decides, write nothing, and report the differences.
# Give it the version, plugins, gates and estimator setting of Karmada's scheduler, as `moorage doctor` does.
global:
  imageRegistry: registry.example.com/platform
scheduler:
  dryRun: true
