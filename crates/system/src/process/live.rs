//! Passing on what commands print while they run, for `--stream`.

use std::sync::OnceLock;

/// A piece of what a command has printed.
pub struct Printed<'a> {
    pub pid: u32,
    pub is_stderr: bool,
    /// Empty once, when no more will follow.
    pub bytes: &'a [u8],
}

type Listener = Box<dyn Fn(Printed<'_>) + Send + Sync>;

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// From now on, `listener` hears the commands that are [live](super::Command::live). A process keeps its first one.
pub fn listen(listener: impl Fn(Printed<'_>) + Send + Sync + 'static) {
    LISTENER.get_or_init(|| Box::new(listener));
}

pub(super) fn tell(printed: Printed<'_>) {
    if let Some(listener) = LISTENER.get() {
        listener(printed);
    }
}
