"""The one way to run something in a child process, so that a crash or a hang costs one call.

`worker` is what callers use. It starts a `child`, which answers through `serve`. `remote` keeps a backend
and its sessions in a worker. The package imports only numpy and `harness.errors`.
"""
