//! Closes idle connections, and prunes what the store no longer needs.

use std::time::Duration;

use brine_master::on_blocking_thread;
use tokio::time::{Instant, sleep};

use crate::setup::Setups;

const TIDY_EVERY: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

pub async fn run(setups: Setups) {
    let mut prune_at = Instant::now();
    loop {
        let setup = setups.borrow().clone();
        setup.master.close_idle(setup.idle_timeout).await;
        if prune_at <= Instant::now() {
            prune_at += PRUNE_EVERY;
            let store = setup.master.store().clone();
            if let Err(error) = on_blocking_thread(move || store.tokens.prune().and(store.backlog.prune())).await {
                tracing::warn!("{error}");
            }
        }
        drop(setup);
        sleep(TIDY_EVERY).await;
    }
}
