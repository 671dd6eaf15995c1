use std::thread;

use brine_engine::STACK_SIZE;
use brine_functions::{Error, Result};
use tokio::sync::oneshot;

/// Starts `work` at once on a thread of its own, where it can render, wait, and even panic without harm to others.
pub fn on_own_thread<T, F>(work: F) -> impl Future<Output = Result<T>> + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    let started = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || drop(sender.send(work())));
    async {
        started.map_err(|cause| Error::during("cannot start a thread", cause))?;
        receiver.await.map_err(|_| Error::new("brine met an internal error"))
    }
}

/// For a short call that blocks and does not recurse, such as one to the store.
pub async fn on_blocking_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::new("brine met an internal error"))?
}
