"""The runner's twin for a host with a Salt Bundle.

It speaks the protocol of `crates/wire`, and shares the lock, the records and the sockets of `crates/runner`, whose
modules have the same names. Only `minion`, `channel` and `plan` know Salt.
"""
