//! The daemon's life: its start, a reload on SIGHUP, and a drain on SIGTERM.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use brine_functions::Fault;
use brine_master::{on_blocking_thread, on_own_thread};
use brine_site::config::Config;
use brine_store::Store;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::auth::Throttle;
use crate::events::Hub;
use crate::metrics::{Counter, Metrics};
use crate::problem::Problem;
use crate::reactor::Reactor;
use crate::setup::Setup;
use crate::{events, http, presence, reactor, worker};

const TIDY_EVERY: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);

/// What lasts across reloads.
pub struct Daemon {
    setup: RwLock<Arc<Setup>>,
    pub store: Store,
    pub hub: Hub,
    pub reactor: Reactor,
    pub metrics: Metrics,
    pub throttle: Throttle,
    /// What a drain waits for.
    pub work: TaskTracker,
    pub stopping: CancellationToken,
    /// The jobs that callers have been admitted for, and that are not in the backlog.
    pub admitted: AtomicUsize,
    pub connections: AtomicUsize,
}

/// Room for some jobs, until it is dropped.
pub struct Admission(Arc<Daemon>, usize);

impl Drop for Admission {
    fn drop(&mut self) {
        self.0.admitted.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Daemon {
    pub fn setup(&self) -> Arc<Setup> {
        self.setup.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub async fn admit(self: &Arc<Self>, jobs: usize) -> Result<Admission, Problem> {
        if self.stopping.is_cancelled() {
            return Err(Problem::unavailable("the daemon is stopping"));
        }
        let before = self.admitted.fetch_add(jobs, Ordering::Relaxed);
        let (admission, backlog, limit) =
            (Admission(self.clone(), jobs), self.store.backlog.clone(), self.setup().max_jobs);
        if before + jobs + on_blocking_thread(move || backlog.length()).await.map_err(Problem::unavailable)? > limit {
            return Err(Problem::unavailable(format_args!("more than {limit} jobs would be queued (max_queued_jobs)")));
        }
        Ok(admission)
    }

    /// A config with a fault changes nothing.
    async fn reload(&self, load: impl FnOnce() -> Result<Config, Fault> + Send + 'static) {
        let earlier = self.setup();
        let loaded = on_own_thread(move || Setup::new(earlier.master.program().clone(), load()?, Some(&earlier))).await;
        match loaded.map_err(Fault::from).flatten() {
            Ok(setup) => {
                *self.setup.write().unwrap_or_else(PoisonError::into_inner) = setup.into();
                self.metrics.count(Counter::Reloads, "done");
                tracing::info!("the config is reloaded");
            }
            Err(fault) => {
                self.metrics.count(Counter::Reloads, "failed");
                tracing::error!("the config is not reloaded: {fault}");
            }
        }
    }

    async fn tidy(self: Arc<Self>) {
        let mut prune_at = Instant::now();
        loop {
            let setup = self.setup();
            setup.master.close_idle(setup.idle_timeout).await;
            if prune_at <= Instant::now() {
                prune_at += PRUNE_EVERY;
                let store = self.store.clone();
                if let Err(error) = on_blocking_thread(move || store.tokens.prune().and(store.backlog.prune())).await {
                    tracing::warn!("{error}");
                }
            }
            drop(setup);
            sleep(TIDY_EVERY).await;
        }
    }
}

/// Runs until SIGTERM or SIGINT. `load` reads the config again.
pub async fn serve(
    program: brine_master::Program,
    config: Config,
    load: impl Fn() -> Result<Config, Fault> + Clone + Send + 'static,
) -> Result<(), Fault> {
    let catch = |kind| signal(kind).map_err(|cause| Fault::new(format!("cannot catch signals: {cause}")));
    let (mut hangup, mut terminate) = (catch(SignalKind::hangup())?, catch(SignalKind::terminate())?);
    let mut interrupt = catch(SignalKind::interrupt())?;

    let setup = Arc::new(on_own_thread(|| Setup::new(program, config, None)).await??);
    let store = setup.master.store().clone();
    let (backlog, feed) = (store.backlog.clone(), store.feed.clone());
    let (backlog_changes, news) = on_blocking_thread(move || Ok((backlog.enlist()?, feed.follow()?))).await?;
    let listener = match &setup.http {
        Some(settings) => Some(http::bind(settings).await?),
        None => None,
    };
    let (reactor, triggers) = Reactor::new();
    let daemon = Arc::new(Daemon {
        setup: setup.into(),
        store,
        hub: Hub::default(),
        reactor,
        metrics: Metrics::default(),
        throttle: Throttle::default(),
        work: TaskTracker::new(),
        stopping: CancellationToken::new(),
        admitted: AtomicUsize::new(0),
        connections: AtomicUsize::new(0),
    });
    tokio::spawn(events::publish(daemon.clone(), news));
    tokio::spawn(presence::watch(daemon.clone()));
    tokio::spawn(daemon.clone().tidy());
    daemon.work.spawn(reactor::run(daemon.clone(), triggers));
    daemon.work.spawn(worker::run(daemon.clone(), backlog_changes));
    match listener {
        Some(listener) => drop(daemon.work.spawn(http::serve(daemon.clone(), listener))),
        None => tracing::info!("serving with no port, since there is no rest_cherrypy block"),
    }

    loop {
        tokio::select! {
            _ = hangup.recv() => daemon.reload(load.clone()).await,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
    }
    let setup = daemon.setup();
    daemon.stopping.cancel();
    daemon.work.close();
    tracing::info!("stopping: running jobs get {} s to end", setup.drain_timeout.as_secs());
    let is_drained = tokio::select! {
        () = daemon.work.wait() => true,
        () = sleep(setup.drain_timeout) => false,
        _ = terminate.recv() => false,
        _ = interrupt.recv() => false,
    };
    if !is_drained {
        tracing::warn!("stopping with jobs still running: their hosts finish them, and the backlog's are rejoined");
    }
    setup.master.close_idle(Duration::ZERO).await;
    setup.master.close().await;
    Ok(())
}
