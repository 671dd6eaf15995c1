//! A request whose answer is wanted as data.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use brine_functions::{Context, Error, Result, fail};
use brine_value::{Map, Value};
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::client::{Client, Tls, basic_login};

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
                /// A file or a folder of certificate authorities, in place of the machine's.
                ca_bundle: Option<$crate::shared::arguments::UserPath>,
                /// A file with a client certificate and its key, or a list of the two files.
                cert: brine_functions::arguments::OneOrMany<String>,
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
                    tls: $crate::shared::http::tls_settings(
                        self.verify_ssl,
                        self.ca_bundle.clone().map(|path| path.0),
                        &self.cert.0,
                    )?,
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
    pub tls: Tls,
}

/// Reads the arguments `verify_ssl`, `ca_bundle` and `cert`.
pub fn tls_settings(verify_ssl: bool, ca_bundle: Option<PathBuf>, cert: &[String]) -> Result<Tls> {
    let identity = match cert {
        [] => None,
        [both] => Some((both.into(), both.into())),
        [certificate, key] => Some((certificate.into(), key.into())),
        _ => fail!("cert takes one file, or a certificate and its key"),
    };
    Ok(Tls { accepts_anyone: !verify_ssl, ca_bundle, identity })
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

    fn header_map(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let invalid = || Error::new(format!("the header '{}' is not valid", name.to_string().escape_debug()));
            let value = HeaderValue::try_from(value.to_string()).map_err(|_| invalid())?;
            let name = HeaderName::try_from(name.to_string()).map_err(|_| invalid())?;
            headers.try_append(name, value).map_err(|_| invalid())?;
        }
        if let Some(login) = &self.login {
            headers.entry(AUTHORIZATION).or_insert(basic_login(login.as_bytes())?);
        }
        if self.method == "POST" {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/x-www-form-urlencoded"));
        }
        Ok(headers)
    }

    /// Any status is an answer. An error means that there was none.
    pub fn send(&self, context: &Context) -> Result<Answer> {
        let method = self.method.parse().map_err(|cause| Error::during("method", cause))?;
        let body = match &self.body {
            None => ["POST", "PUT", "PATCH"].contains(&self.method.as_str()).then(Vec::new),
            Some(Value::Bytes(data)) => Some(data.clone()),
            Some(Value::Map(fields)) => Some(form(fields).into()),
            Some(text) => Some(text.to_string().into()),
        };
        let client = Client::new(context, &self.tls)?;
        let mut response = client.send(method, &self.address(), self.header_map()?, body.as_deref())?;
        let body = response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec();
        let body = body.map_err(|cause| Error::new(cause.to_string()))?;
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
