"""The only code that talks to an API server. It works in bytes and knows none of Karmada's types.

| Module | Gives |
|---|---|
| `credentials` | `Credentials.load`: a kubeconfig or the pod's service account, kept fresh |
| `client` | `connect`, `Client`, `path` |
| `watch` | `Watch`, which keeps a `Sink` in step with a collection |
| `history` | The checks by which a watch notices a restore of etcd |
| `lease` | `Elector`, whose `fence` stops the writes of a leader that may have been replaced |
| `events` | `Recorder` |
| `errors` | what all of them raise |
"""
