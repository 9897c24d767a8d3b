# Lay this over values.yaml: research becomes a department of two teams, and idle GPUs are shared by past use.
scheduler:
  queues:
    research: {namespaces: [research], limit: {nvidia.com/gpu: 28}}
    vision: {parent: research, namespaces: [research-vision], guaranteed: {nvidia.com/gpu: 8}}
    speech: {parent: research, namespaces: [research-speech], guaranteed: {nvidia.com/gpu: 8}}
  queueing:
    reclaim: FairShare
    usageHalfLife: 24h
