//! A thin archive: a `.tar.gz` that holds one runner.

use std::borrow::Cow;
use std::env::consts::ARCH;
use std::fmt;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};

pub struct Archive {
    pub(crate) sha256: String,
    pub(crate) runner_size: u64,
    packed: Cow<'static, [u8]>,
    as_text: OnceLock<String>,
}

impl Archive {
    /// `sha256` is the digest of `packed`, in hex.
    pub fn new(packed: impl Into<Cow<'static, [u8]>>, sha256: impl Into<String>, runner_size: u64) -> Self {
        Self { sha256: sha256.into(), runner_size, packed: packed.into(), as_text: OnceLock::new() }
    }

    /// Returns the name of this release's folder on a host, whatever the host's architecture.
    pub fn version(&self) -> &str {
        self.sha256.get(..32).unwrap_or(&self.sha256)
    }

    pub(crate) fn as_sent(&self, tty: bool) -> &[u8] {
        if tty { self.as_text.get_or_init(|| as_lines(&self.packed)).as_bytes() } else { &self.packed }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Archive({})", self.version())
    }
}

pub(crate) fn as_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect()
}

/// Tells whether the built-in runner could work on a host whose `uname -m` is `machine`.
pub(crate) fn suits(machine: &str) -> bool {
    // Rust and `uname` agree on the names of these; for other machines, trying will tell.
    machine == ARCH || !["x86_64", "aarch64", "riscv64", "s390x"].contains(&ARCH)
}
