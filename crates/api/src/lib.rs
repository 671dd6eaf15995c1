//! The daemon: the HTTP API, authentication, presence and the reactor.
