use brine_functions::{Context, Error, Result, fail};
use brine_value::{Map, Value, json, map, yaml};

use crate::registry::register_functions;
use crate::shared::http::{Answer, keep_trying, query_arguments};

register_functions! {
    /// Sends a request, and returns the answer's `body`, or an `error`.
    "http.query" => |context: &Context, call: Call| query(context, call, 0.0), Changes;
    /// The same as `http.query`, but by default it keeps trying for five minutes.
    "http.wait_for_successful_query" => |context: &Context, call: Call| query(context, call, 300.0), Changes;
}

query_arguments! {
    struct Call {
        /// The address.
        url: String,
        /// For how many seconds to try again after an error.
        wait_for: Option<f64>,
        /// Whether to return the `status`.
        status: bool = false,
        /// Whether to return the `headers`.
        headers: bool = false,
        /// Whether to return the body as `text` too.
        text: bool = false,
        /// Whether to return the body as data too, under `dict`.
        decode: bool = false,
        /// `json`, `yaml`, `plain`, or `auto` to go by the answer's type.
        decode_type: String = "auto".into(),
    }
}

fn query(context: &Context, call: Call, default_wait: f64) -> Result<Map> {
    let query = call.query(&call.url)?;
    let attempt = || match query.send(context) {
        Ok(answer) if answer.status.is_success() || !call.raise_error => Ok(answer),
        Ok(Answer { status, text, .. }) => {
            let error = format!("HTTP {}: {}", status.as_u16(), status.canonical_reason().unwrap_or("Unknown"));
            Err(map! { "status" => status.as_u16(), "error" => error, "body" => text })
        }
        Err(cause) if call.status => Err(map! { "status" => 0, "error" => cause.to_string() }),
        Err(cause) => Err(map! { "error" => cause.to_string() }),
    };
    let outcome = keep_trying(call.wait_for.unwrap_or(default_wait), call.request_interval, attempt);
    outcome.map_or_else(Ok, |answer| describe(&call, answer))
}

fn describe(call: &Call, answer: Answer) -> Result<Map> {
    let data = if call.decode { decode(&call.decode_type, &answer)? } else { None };
    let is_plain = call.decode && data.is_none();
    let parts = [
        ("body", Some(Value::from(&answer.text))),
        ("status", call.status.then(|| answer.status.as_u16().into())),
        ("headers", call.headers.then(|| answer.headers.into())),
        ("dict", data),
        ("text", (call.text || is_plain).then(|| answer.text.into())),
    ];
    Ok(parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

fn decode(format: &str, answer: &Answer) -> Result<Option<Value>> {
    let announced = answer.headers.get("Content-Type").and_then(Value::as_str).unwrap_or("json");
    let guess = ["xml", "json", "yaml"].into_iter().find(|format| announced.contains(format)).unwrap_or("plain");
    match if format == "auto" { guess } else { format } {
        "json" => json::load(&answer.text).map(Some).map_err(|cause| Error::during("the answer is not JSON", cause)),
        "yaml" => yaml::load(&answer.text).map(Some).map_err(|cause| Error::during("the answer is not YAML", cause)),
        "plain" => Ok(None),
        other => fail!("brine cannot decode {other}, only json, yaml and plain"),
    }
}
