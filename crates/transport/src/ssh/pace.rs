//! Keeps sshd's buffer for a command's input short.
//!
//! OpenSSH offers a window of 2 MB, and copies its whole buffer each time that a packet makes it grow. Filling the
//! window at once costs the host more than unpacking the thin does.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// Well above the 96 KiB from which OpenSSH says what it has passed on.
const MOST_UNCONFIRMED: usize = 256 << 10;
/// A longer stream needs the whole window on a distant host, and pays for the buffer only once.
const PACED_BYTES: usize = 4 << 20;
/// Other servers may confirm nothing until much more has come.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pace(watch::Sender<Progress>);

#[derive(Default)]
struct Progress {
    widest_window: u32,
    unconfirmed: usize,
    sent: usize,
}

impl Pace {
    pub fn note_window(&self, size: u32) {
        self.0.send_modify(|progress| {
            progress.widest_window = progress.widest_window.max(size);
            progress.unconfirmed = (progress.widest_window - size) as usize;
        });
    }

    /// Waits until `length` more bytes may be sent.
    pub async fn admit(&self, length: usize) {
        let has_room = |progress: &Progress| progress.unconfirmed < MOST_UNCONFIRMED || progress.sent >= PACED_BYTES;
        let is_stalled = timeout(PATIENCE, self.0.subscribe().wait_for(has_room)).await.is_err();
        self.0.send_modify(|progress| {
            progress.unconfirmed = progress.unconfirmed.saturating_add(length);
            progress.sent = if is_stalled { PACED_BYTES } else { progress.sent.saturating_add(length) };
        });
    }
}
