# Before a takeover: decide everything that Karmada's scheduler decides, write nothing, and report the differences.
# Give it the plugins, gates and estimator setting that Karmada's scheduler has.
global:
  imageRegistry: registry.example.com/platform
scheduler:
  dryRun: true
