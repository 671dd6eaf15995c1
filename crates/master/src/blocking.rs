use std::thread;

use brine_functions::{Error, Result};
use tokio::sync::oneshot;

/// Templates and data may nest as deeply as their limits allow.
const STACK_SIZE: usize = 32 << 20;

/// Runs `work` on a thread of its own, where it can render, wait, and even panic without harm to other hosts.
pub async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    let started = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || drop(sender.send(work())));
    started.map_err(|cause| Error::during("cannot start a thread", cause))?;
    receiver.await.map_err(|_| Error::new("brine met an internal error"))
}
