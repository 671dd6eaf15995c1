//! A thin archive, and the one that `build.rs` packed. Each is a program that writes out the runner inside it.

use std::borrow::Cow;
use std::env::consts::ARCH;
use std::sync::{Arc, LazyLock, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};

/// The built-in archive's SHA-256, in hex.
pub const SHA256: &str = env!("THIN_SHA256");
pub(crate) const RUNNER_SIZE: &str = env!("RUNNER_SIZE");

static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/thin"));

pub(crate) struct Archive {
    pub sha256: String,
    packed: Cow<'static, [u8]>,
    as_text: OnceLock<String>,
}

impl Archive {
    pub fn new(sha256: String, packed: impl Into<Cow<'static, [u8]>>) -> Self {
        Self { sha256, packed: packed.into(), as_text: OnceLock::new() }
    }

    pub fn as_sent(&self, tty: bool) -> &[u8] {
        if tty { self.as_text.get_or_init(|| as_lines(&self.packed)).as_bytes() } else { &self.packed }
    }
}

pub(crate) fn built_in() -> Arc<Archive> {
    static BUILT_IN: LazyLock<Arc<Archive>> = LazyLock::new(|| Archive::new(SHA256.into(), PACKED).into());
    BUILT_IN.clone()
}

pub(crate) fn as_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect()
}

/// The name of this release's folder on a host, whatever its architecture.
pub fn version() -> &'static str {
    &SHA256[..32]
}

/// Whether the built-in runner could work on a host whose `uname -m` is `machine`.
pub(crate) fn suits(machine: &str) -> bool {
    // Rust and `uname` agree on the names of these; for other machines, trying will tell.
    machine == ARCH || !["x86_64", "aarch64", "riscv64", "s390x"].contains(&ARCH)
}
