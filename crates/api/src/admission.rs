//! Bounds the jobs that callers can have waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use brine_master::on_blocking_thread;
use brine_store::backlog::Backlog;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::problem::Problem;

pub struct Admissions {
    pub backlog: Arc<dyn Backlog>,
    pub work: TaskTracker,
    pub stopping: CancellationToken,
    /// Counts the jobs that callers have been admitted for, and that are not in the backlog.
    pub admitted: AtomicUsize,
}

/// Holds room for some jobs, until it is dropped.
pub struct Admission(Arc<Admissions>, usize);

impl Admissions {
    /// `limit` is `max_queued_jobs`.
    pub async fn admit(self: &Arc<Self>, jobs: usize, limit: usize) -> Result<Admission, Problem> {
        if self.stopping.is_cancelled() {
            return Err(Problem::unavailable("the daemon is stopping"));
        }
        let before = self.admitted.fetch_add(jobs, Ordering::Relaxed);
        let (admission, backlog) = (Admission(self.clone(), jobs), self.backlog.clone());
        if before + jobs + on_blocking_thread(move || backlog.length()).await.map_err(Problem::unavailable)? > limit {
            return Err(Problem::unavailable(format_args!("more than {limit} jobs would be queued (max_queued_jobs)")));
        }
        Ok(admission)
    }
}

impl Admission {
    /// Runs the admitted `work` on a task of its own, so that a caller who hangs up ends none of it.
    pub fn spawn<T: Send + 'static>(self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.0.work.clone().spawn(async move { (work.await, drop(self)).0 })
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.0.admitted.fetch_sub(self.1, Ordering::Relaxed);
    }
}
