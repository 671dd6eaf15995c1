//! `/hook`: a request becomes an event.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::Request;
use axum::http::header::COOKIE;
use brine_daemon::Reactor;
use brine_daemon::events::{About, SaltEvent};
use brine_value::{Map, map};
use parking_lot::Mutex;

use super::body::Content;
use super::reply::Reply;
use super::session::TOKEN_HEADER;
use super::tail::Tail;
use crate::admission::Admissions;
use crate::auth::{HookPermit, UnverifiedClient};
use crate::problem::Problem;
use crate::setup::Setup;

const LONGEST_TAG: usize = 512;
const RATE_WINDOW: Duration = Duration::from_secs(60);

pub struct Hooks {
    reactor: Arc<Reactor>,
    admissions: Arc<Admissions>,
    /// Holds when the minute began, and how often each hook has come in it.
    counts: Mutex<(Instant, HashMap<String, u32>)>,
}

impl Hooks {
    pub fn new(reactor: Arc<Reactor>, admissions: Arc<Admissions>) -> Self {
        Self { reactor, admissions, counts: Mutex::new((Instant::now(), HashMap::new())) }
    }

    /// Returns once the hook's reactions are in the backlog, so that a sender who hears of success has lost nothing.
    async fn send(&self, setup: &Setup, _: HookPermit, event: Arc<SaltEvent>) -> Result<(), Problem> {
        let (admission, reactor) = (Arc::new(self.admissions.admit(1, setup.max_jobs).await?), self.reactor.clone());
        if reactor.reacts_to(&event.tag) {
            self.count(&event.tag, setup.hook_rate)?;
        }
        let sent = admission
            .clone()
            .spawn(async move { (reactor.fire(event).await, drop(admission)).0 })
            .await
            .map_err(Problem::unavailable)?;
        sent.map_err(|error| Problem::hidden("cannot store the hook's reactions", error))
    }

    /// A reaction that calls the hook again leaves no trace of its cause, so such a loop is broken by its rate.
    fn count(&self, tag: &str, rate: u32) -> Result<(), Problem> {
        let (since, counts) = &mut *self.counts.lock();
        if since.elapsed() > RATE_WINDOW {
            (*since, *counts) = (Instant::now(), HashMap::new());
        }
        let count = counts.entry(tag.into()).or_default();
        *count = count.saturating_add(1);
        if *count > rate {
            return Err(Problem::too_often(format_args!(
                "this hook has come {rate} times in a minute (reactor_hook_rate)"
            )));
        }
        Ok(())
    }
}

pub async fn fire(
    Extension(unverified): Extension<UnverifiedClient>,
    Extension(hooks): Extension<Arc<Hooks>>,
    Tail(tail): Tail,
    request: Request,
) -> Result<Reply, Problem> {
    let permit = unverified.hook_permit().await?;
    let tag = format!("salt/netapi/hook{}", tail.map(|tail| format!("/{tail}")).unwrap_or_default());
    if tag.len() > LONGEST_TAG {
        return Err(Problem::bad(format_args!("the tag is longer than {LONGEST_TAG} bytes")));
    }
    // Those who see the event must not get the sender's token with it.
    let shown = request.headers().iter().filter(|(name, _)| *name != TOKEN_HEADER && *name != COOKIE);
    let headers: Map = shown
        .map(|(name, value)| (title_case(name.as_str()), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect();
    let Content { text, value, .. } = Content::read(&unverified, request).await?;
    let post = if value.is_truthy() { value } else { Map::new().into() };
    let event = SaltEvent::new(tag, map! { "body" => text, "post" => post, "headers" => headers }, About::Anything);
    hooks.send(&unverified.setup, permit, event.into()).await?;
    Ok(Reply::new(map! { "success" => true }))
}

/// As Salt's reactor files spell them: `X-Hub-Signature`.
fn title_case(name: &str) -> String {
    let starts = std::iter::once(true).chain(name.chars().map(|c| !c.is_ascii_alphabetic()));
    name.chars().zip(starts).map(|(c, is_start)| if is_start { c.to_ascii_uppercase() } else { c }).collect()
}
