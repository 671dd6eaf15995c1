//! A request whose answer is wanted as data.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use brine_functions::{Context, Error, Result};
use brine_value::{Map, Value};
use ureq::http::{Request, StatusCode};

use super::{Trust, agent};

const LARGEST_ANSWER: u64 = 100 << 20;

/// Declares arguments that end with those of a [`Query`], and a method `query` that makes it.
macro_rules! query_arguments {
    ($(struct $name:ident { $($own:tt)* })*) => {$(
        brine_functions::arguments! {
            struct $name {
                $($own)*
                /// The HTTP method.
                method: String = "GET".into(),
                /// Parameters for the address.
                params: brine_value::Map = brine_value::Map::new(),
                /// The body: text, or a mapping to send as a form.
                data: Option<brine_value::Value>,
                /// A file on the machine that holds the body.
                data_file: Option<$crate::shared::arguments::UserPath>,
                /// Headers, by name.
                header_dict: brine_value::Map = brine_value::Map::new(),
                /// Headers, each as `Name: value`.
                header_list: brine_functions::arguments::OneOrMany<String>,
                /// The name for basic authentication.
                username: Option<String>,
                /// Its password.
                password: String = String::new(),
                /// Whether the server's certificate has to be valid.
                verify_ssl: bool = true,
                /// A file of certificate authorities, in place of the machine's.
                ca_bundle: Option<$crate::shared::arguments::UserPath>,
                /// The `User-Agent` header.
                agent: Option<String>,
                /// Whether a status of 300 or more counts as an error, whose body is not looked at.
                raise_error: bool = true,
                /// Seconds between attempts, when waiting.
                request_interval: f64 = 0.5,
                /// brine has one HTTP client.
                _backend: brine_functions::arguments::Ignored,
                /// brine logs no requests.
                _hide_fields: brine_functions::arguments::Ignored,
                _auth: brine_functions::arguments::Unsupported,
                _cert: brine_functions::arguments::Unsupported,
                _cookies: brine_functions::arguments::Unsupported,
                _data_render: brine_functions::arguments::Only<false>,
                _decode_out: brine_functions::arguments::Unsupported,
                _formdata: brine_functions::arguments::Only<false>,
                _header_file: brine_functions::arguments::Unsupported,
                _headers_out: brine_functions::arguments::Unsupported,
                _opts: brine_functions::arguments::Unsupported,
                _persist_session: brine_functions::arguments::Only<false>,
                _test_url: brine_functions::arguments::Unsupported,
                _text_out: brine_functions::arguments::Unsupported,
                _others: brine_functions::arguments::IgnoredKeywords,
            }
        }

        impl $name {
            fn query(&self, url: &str) -> brine_functions::Result<$crate::shared::http::Query> {
                use ::brine_system::fs::OrCannot;

                let listed = self.header_list.0.iter().filter_map(|header| header.split_once(':'));
                let mut headers = self.header_dict.clone();
                headers.extend(listed.map(|(name, value)| (name.trim().into(), value.trim().into())));
                headers.extend(self.agent.iter().map(|agent| ("User-Agent".into(), agent.into())));
                let file = self.data_file.as_deref().map(|path| std::fs::read(path).or_cannot("read", path));
                Ok($crate::shared::http::Query {
                    url: url.to_owned(),
                    method: self.method.to_uppercase(),
                    params: self.params.clone(),
                    body: file.transpose()?.map(brine_value::Value::Bytes).or_else(|| self.data.clone()),
                    headers,
                    login: self.username.as_ref().map(|name| format!("{name}:{}", self.password)),
                    trust: $crate::shared::http::Trust::new(self.verify_ssl, self.ca_bundle.clone().map(|path| path.0)),
                })
            }
        }
    )*};
}

pub(crate) use query_arguments;

pub struct Query {
    pub url: String,
    pub method: String,
    pub params: Map,
    pub body: Option<Value>,
    pub headers: Map,
    /// `name:password`.
    pub login: Option<String>,
    pub trust: Trust,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: Map,
    pub text: String,
}

fn form(fields: &Map) -> String {
    let pairs = fields.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// `content-type` becomes `Content-Type`, which is how trees look a header up.
fn capitalised(name: &str) -> String {
    let words = name.split('-').map(|word| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest));
    words.map(Option::unwrap_or_default).collect::<Vec<_>>().join("-")
}

impl Query {
    fn address(&self) -> String {
        let mark = if self.url.contains('?') { '&' } else { '?' };
        if self.params.is_empty() { self.url.clone() } else { format!("{}{mark}{}", self.url, form(&self.params)) }
    }

    /// Any status is an answer. An error means that there was none.
    pub fn send(&self, context: &Context) -> Result<Answer> {
        self.exchange(&agent(context, &self.trust)?).map_err(|cause| Error::new(cause.to_string()))
    }

    fn exchange(&self, agent: &ureq::Agent) -> Result<Answer, ureq::Error> {
        let mut request = Request::builder().method(self.method.as_str()).uri(self.address());
        for (name, value) in &self.headers {
            request = request.header(name.to_string(), value.to_string());
        }
        if let Some(login) = &self.login {
            request = request.header("Authorization", format!("Basic {}", STANDARD.encode(login)));
        }
        if self.method == "POST" && request.headers_ref().is_some_and(|all| !all.contains_key("Content-Type")) {
            request = request.header("Content-Type", "application/x-www-form-urlencoded");
        }
        let mut response = match &self.body {
            None if !["POST", "PUT", "PATCH"].contains(&self.method.as_str()) => agent.run(request.body(())?),
            None => agent.run(request.body("")?),
            Some(Value::Bytes(data)) => agent.run(request.body(data.as_slice())?),
            Some(Value::Map(fields)) => agent.run(request.body(form(fields))?),
            Some(text) => agent.run(request.body(text.to_string())?),
        }?;
        let body = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec()?;
        let text = |data: &[u8]| String::from_utf8_lossy(data).into_owned();
        let headers =
            response.headers().iter().map(|(name, value)| (capitalised(name.as_str()), text(value.as_bytes())));
        Ok(Answer { status: response.status(), headers: headers.collect(), text: text(&body) })
    }
}

/// Repeats `attempt` until it gives `Ok`, or `seconds` have passed.
pub fn keep_trying<T, E>(seconds: f64, interval: f64, mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let duration = |seconds: f64| Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
    let start = Instant::now();
    loop {
        let outcome = attempt();
        match duration(seconds).checked_sub(start.elapsed()) {
            Some(left) if outcome.is_err() => std::thread::sleep(duration(interval).min(left)),
            _ => return outcome,
        }
    }
}
