//! The routes that run functions: `/`, `/run` and `/minions`.

use std::sync::Arc;

use axum::Extension;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use brine_value::{Map, Value, map};

use super::body::Content;
use super::reply::Reply;
use super::tail::Tail;
use crate::admission::Admissions;
use crate::auth::{Caller, Credentials, UnverifiedClient};
use crate::call::Call;
use crate::problem::Problem;
use crate::run::run_all;

type Answer = Result<Response, Problem>;

pub async fn with_session(
    Extension(unverified): Extension<UnverifiedClient>,
    Extension(admissions): Extension<Arc<Admissions>>,
    request: Request,
) -> Answer {
    let caller = unverified.caller().await?;
    let content = Content::read(&unverified, request).await?;
    let is_form = content.is_form;
    run(&unverified, &admissions, in_session(&caller, content.chunks()?)?, is_form, StatusCode::OK).await
}

/// Each call brings a token or a password. One that has neither goes by the header or the cookie.
pub async fn with_own_credentials(
    Extension(unverified): Extension<UnverifiedClient>,
    Extension(admissions): Extension<Arc<Admissions>>,
    request: Request,
) -> Answer {
    let content = Content::read(&unverified, request).await?;
    let (is_form, mut calls) = (content.is_form, Vec::new());
    let mut last: Option<(Option<Credentials>, Caller)> = None;
    for mut fields in content.chunks()? {
        let credentials = Credentials::take(&mut fields)?;
        let caller = match last.take().filter(|(earlier, _)| *earlier == credentials) {
            Some((_, caller)) => caller,
            None => unverified.caller_with(credentials.clone()).await?,
        };
        last = Some((credentials, caller.clone()));
        calls.push((caller, fields));
    }
    run(&unverified, &admissions, calls, is_form, StatusCode::OK).await
}

pub async fn grains(
    Extension(unverified): Extension<UnverifiedClient>,
    Extension(admissions): Extension<Arc<Admissions>>,
    Tail(id): Tail,
) -> Answer {
    let caller = unverified.caller().await?;
    let fields = map! { "client" => "local", "tgt" => id.unwrap_or_else(|| "*".into()), "fun" => "grains.items" };
    run(&unverified, &admissions, vec![(caller, fields)], false, StatusCode::OK).await
}

pub async fn in_background(
    Extension(unverified): Extension<UnverifiedClient>,
    Extension(admissions): Extension<Arc<Admissions>>,
    request: Request,
) -> Answer {
    let caller = unverified.caller().await?;
    let content = Content::read(&unverified, request).await?;
    let is_form = content.is_form;
    let mut calls = in_session(&caller, content.chunks()?)?;
    calls.iter_mut().for_each(|(_, fields)| drop(fields.insert("client", "local_async")));
    run(&unverified, &admissions, calls, is_form, StatusCode::ACCEPTED).await
}

/// As in Salt, the session goes before any credentials in the calls.
fn in_session(caller: &Caller, chunks: Vec<Map>) -> Result<Vec<(Caller, Map)>, Problem> {
    chunks.into_iter().map(|mut fields| Credentials::take(&mut fields).map(|_| (caller.clone(), fields))).collect()
}

/// No call starts unless all are sound and permitted.
async fn run(
    unverified: &UnverifiedClient,
    admissions: &Arc<Admissions>,
    calls: Vec<(Caller, Map)>,
    is_form: bool,
    status: StatusCode,
) -> Answer {
    let read = |(caller, fields)| Ok((caller, Call::read(fields, is_form, &unverified.setup).map_err(Problem::bad)?));
    let calls: Vec<(Caller, _)> = calls.into_iter().map(read).collect::<Result<_, Problem>>()?;
    let (admission, mut permits) = (admissions.admit(calls.len(), unverified.setup.max_jobs).await?, Vec::new());
    for (caller, call) in calls {
        permits.push(caller.permit(call).await?);
    }
    let answers = run_all(unverified, permits, admission).await?;
    let mut reply = Map::new();
    if status == StatusCode::ACCEPTED {
        let link = |job: &Value| Some(map! { "href" => format!("/jobs/{}", job.get("jid")?) });
        reply.insert("_links", map! { "jobs" => answers.returns.iter().filter_map(link).collect::<Value>() });
    }
    if !answers.warnings.is_empty() {
        reply.insert("warnings", answers.warnings);
    }
    let status = match answers.problem {
        Some(problem) if answers.returns.is_empty() => return Err(problem),
        // The caller has to learn of those that did run.
        Some(Problem { status, cause }) => {
            reply.extend(map! { "status" => i64::from(status.as_u16()), "error" => cause });
            status
        }
        None => status,
    };
    reply.insert("return", answers.returns);
    Ok((status, Reply::new(reply)).into_response())
}
