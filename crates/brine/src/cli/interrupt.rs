//! Ctrl-C, and its kin.

use std::time::Duration;

use brine_functions::Fault;
use brine_master::Interrupt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::timeout;

use super::printer::tell;

/// Signals that come this close together are one request: `timeout` signals its child, and then its whole group.
const ONE_REQUEST: Duration = Duration::from_millis(250);

/// The first SIGINT or SIGTERM asks jobs to stop, and the second kills them. Call it inside the runtime.
pub fn listen() -> Result<watch::Receiver<Interrupt>, Fault> {
    let catch = |kind| signal(kind).map_err(|cause| Fault::new(format!("cannot catch signals: {cause}")));
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    let (sender, receiver) = watch::channel(Interrupt::None);
    tokio::spawn(async move {
        let mut next = async || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        next().await;
        sender.send_replace(Interrupt::Stop);
        let echoes = async {
            loop {
                next().await;
            }
        };
        let _ = timeout(ONE_REQUEST, echoes).await;
        tell("Stopping once the running states have finished. Interrupt again to kill them.");
        next().await;
        tell("Killing the running states.");
        sender.send_replace(Interrupt::Kill);
    });
    Ok(receiver)
}
