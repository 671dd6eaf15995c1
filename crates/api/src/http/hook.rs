//! `/hook`: a request becomes an event.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Request;
use axum::http::header::COOKIE;
use brine_value::{Map, map};

use super::body::Content;
use super::reply::Reply;
use super::routes::Tail;
use super::session::TOKEN_HEADER;
use crate::auth::{HookPermit, UnverifiedClient};
use crate::events::{About, SaltEvent};
use crate::problem::Problem;
use crate::reactor;

const LONGEST_TAG: usize = 512;

pub async fn fire(
    Extension(unverified): Extension<UnverifiedClient>,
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
    send(&unverified, permit, event.into()).await?;
    Ok(Reply::new(map! { "success" => true }))
}

/// Returns once the hook's reactions are in the backlog, so that a sender who hears of success has lost nothing.
async fn send(unverified: &UnverifiedClient, _: HookPermit, event: Arc<SaltEvent>) -> Result<(), Problem> {
    let (daemon, setup) = (unverified.daemon.clone(), unverified.setup.clone());
    let admission = daemon.admit(1).await?;
    daemon.reactor.admit_hook(&setup, &event.tag)?;
    let sending = unverified.daemon.work.spawn(async move {
        let _admission = admission;
        event.announce(&daemon).await?;
        reactor::react(&daemon, &setup, &event, None).await
    });
    sending
        .await
        .map_err(Problem::unavailable)?
        .map_err(|error| Problem::hidden("cannot store the hook's reactions", error))
}

/// As Salt's reactor files spell them: `X-Hub-Signature`.
fn title_case(name: &str) -> String {
    let starts = std::iter::once(true).chain(name.chars().map(|c| !c.is_ascii_alphabetic()));
    name.chars().zip(starts).map(|(c, is_start)| if is_start { c.to_ascii_uppercase() } else { c }).collect()
}
