//! The routes that need no login. They run nothing, and name no host, user or job.

use std::sync::atomic::Ordering;

use axum::Extension;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::IntoResponse;
use brine_master::on_blocking_thread;
use brine_value::{Value, json, map, yaml};

use super::reply::Reply;
use crate::auth::UnverifiedClient;
use crate::call::Client;
use crate::problem::Problem;

const OPENAPI: &str = include_str!("openapi.yaml");

pub async fn welcome() -> Reply {
    Reply::new(
        map! { "return" => "Welcome", "clients" => Client::ALL.iter().map(|(name, _)| *name).collect::<Value>() },
    )
}

pub async fn login_hint() -> impl IntoResponse {
    ([(WWW_AUTHENTICATE, "Session")], Reply::new(map! { "status" => Value::Null, "return" => "Please log in" }))
}

async fn backlog_length(unverified: &UnverifiedClient) -> Result<usize, Problem> {
    let backlog = unverified.daemon.store.backlog.clone();
    on_blocking_thread(move || backlog.length())
        .await
        .map_err(|error| Problem::hidden("the store does not answer", error))
}

pub async fn health(Extension(unverified): Extension<UnverifiedClient>) -> Result<Reply, Problem> {
    backlog_length(&unverified).await.map(|_| Reply::new(map! { "status" => "ok" }))
}

pub async fn metrics(Extension(unverified): Extension<UnverifiedClient>) -> impl IntoResponse {
    let daemon = &unverified.daemon;
    let mut gauges = vec![
        ("http_connections", "Open HTTP connections.", daemon.connections.load(Ordering::Relaxed)),
        ("event_listeners", "Listeners to the events.", daemon.hub.listeners()),
        ("calls_running", "Jobs that a caller is waiting for.", daemon.admitted.load(Ordering::Relaxed)),
    ];
    gauges.extend(
        backlog_length(&unverified)
            .await
            .map(|length| ("backlog_jobs", "Jobs in the backlog that have not ended.", length)),
    );
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], daemon.metrics.render(&gauges))
}

pub async fn openapi() -> Result<impl IntoResponse, Problem> {
    let document = yaml::load(OPENAPI).map_err(Problem::unavailable)?;
    Ok(([(CONTENT_TYPE, "application/json")], json::dump(&document, &json::Style::default())))
}
