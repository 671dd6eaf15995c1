//! One call of Salt's REST protocol (a "lowstate" chunk), from its fields to a typed request.

mod options;
mod returns;
mod run;

use std::time::Duration;

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Args, Error, Result, fail};
use brine_master::{JobOptions, JobRequest, Target, TargetKind};
use brine_site::config::Config;
use brine_store::event::Jid;
use brine_value::{Map, Value, argument, yaml};

pub use self::run::run_all;
use crate::setup::{Setup, Switch};

/// Far enough to mean "never", and near enough to add to any clock.
const MOST_SECONDS: f64 = 1e9;
const LONGEST_NAME: usize = 256;
const LONGEST_TARGET: usize = 256 << 10;
/// What aliases may add to a caller's YAML, for each of its bytes.
const EXPANSION: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Local,
    LocalAsync,
    Runner,
    RunnerAsync,
    Ssh,
    SshAsync,
}

impl Client {
    pub const ALL: [(&str, Self); 6] = [
        ("local", Self::Local),
        ("local_async", Self::LocalAsync),
        ("runner", Self::Runner),
        ("runner_async", Self::RunnerAsync),
        ("ssh", Self::Ssh),
        ("ssh_async", Self::SshAsync),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(known, _)| *known == name).map(|(_, client)| client)
    }

    pub fn name(self) -> &'static str {
        Self::ALL.into_iter().find(|(_, client)| *client == self).map_or("", |(name, _)| name)
    }

    pub fn enabled(config: &Config) -> Vec<Self> {
        const KEY: &str = "netapi_enable_clients";
        let known = |name: &String| {
            Self::named(name).or_else(|| {
                tracing::warn!("{}", config.settings.fault(KEY, format_args!("brine has no client '{name}'")));
                None
            })
        };
        config.keys.netapi_enable_clients.iter().filter_map(known).collect()
    }

    fn is_async(self) -> bool {
        matches!(self, Self::LocalAsync | Self::RunnerAsync | Self::SshAsync)
    }
}

pub struct Call {
    pub call_options: CallOptions,
    pub metadata: Option<Box<Value>>,
    pub work: Work<Target>,
}

/// How a call is to be run and answered.
pub struct CallOptions {
    pub client: Client,
    pub jid: Option<Jid>,
    pub is_full_return: bool,
    /// What the call asked for and does not get.
    pub warnings: Vec<String>,
}

#[allow(clippy::large_enum_variant, reason = "most calls are for hosts")]
pub enum Work<T> {
    Hosts { target: T, order: JobRequest, job_options: JobOptions },
    Runner { function: String, args: Args },
}

pub struct Seconds(pub Duration);

impl FromArgument for Seconds {
    fn from_argument(value: Value) -> Result<Self> {
        match f64::from_argument(value)? {
            count if count > 0.0 => Ok(Self(Duration::from_secs_f64(count.min(MOST_SECONDS)))),
            count => fail!("expected a positive number of seconds, found {count}"),
        }
    }
}

/// YAML from a caller, which cannot grow much beyond its own size.
pub fn load_yaml(text: &str) -> Result<Value, yaml::Error> {
    yaml::load_within(text, text.len() * EXPANSION)
}

pub fn parse_word(word: &str) -> Value {
    argument::parse_with(word, load_yaml)
}

/// A call's fields, each of which has to be taken by someone.
struct Fields(Map);

impl Fields {
    fn take<T: FromArgument>(&mut self, key: &str) -> Result<Option<T>> {
        Option::from_argument(self.0.remove(key).unwrap_or_default()).map_err(|error| Error::during(key, error))
    }

    fn require<T: FromArgument>(&mut self, key: &str) -> Result<T> {
        self.take(key)?.ok_or_else(|| Error::new(format!("{key} is missing")))
    }

    fn switch(&mut self, key: &str) -> Result<bool> {
        Ok(self.take::<Switch>(key)?.is_some_and(|switch| switch.0))
    }

    /// As in Salt, `name=value` is a named argument everywhere. Other words are read as YAML only if `parses_words`.
    fn arguments(&mut self, parses_words: bool) -> Result<Args> {
        let mut args = Args::default();
        for item in self.take::<OneOrMany<Value>>("arg")?.into_iter().flat_map(|items| items.0) {
            match item {
                Value::Str(word) => match argument::split_keyword(&word) {
                    Some((name, text)) => drop(args.named.insert(name, parse_word(text))),
                    None => args.positional.push(if parses_words { parse_word(&word) } else { word.into() }),
                },
                Value::Map(named) if named.contains_key("__kwarg__") => args.named.extend(named),
                other => args.positional.push(other),
            }
        }
        let named = match self.take("kwarg")? {
            Some(Value::Str(text)) => parse_word(&text),
            other => other.unwrap_or_default(),
        };
        args.named.extend(
            Option::<Map>::from_argument(named).map_err(|error| Error::during("kwarg", error))?.into_iter().flatten(),
        );
        args.named.remove("__kwarg__");
        Ok(args)
    }

    fn function(&mut self) -> Result<String> {
        let name: String = self.require("fun")?;
        if name.is_empty()
            || name.len() > LONGEST_NAME
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            fail!("fun: expected a function's name, such as test.ping");
        }
        Ok(name)
    }

    fn target(&mut self) -> Result<Target> {
        let older_kind = self.take("expr_form")?;
        let kind = self.take("tgt_type")?.or(older_kind);
        let (expression, kind) = match self.require("tgt")? {
            Value::List(ids) if matches!(kind, None | Some(TargetKind::List)) => {
                (Vec::<String>::from_argument(ids.into()).map(|ids| ids.join(",")), TargetKind::List)
            }
            other => (String::from_argument(other), kind.unwrap_or(TargetKind::Glob)),
        };
        let expression = expression.map_err(|error| Error::during("tgt", error))?;
        if expression.len() > LONGEST_TARGET {
            fail!("tgt is longer than {LONGEST_TARGET} bytes");
        }
        Ok(Target::new(expression, kind))
    }

    fn order(&mut self, parses_words: bool) -> Result<JobRequest> {
        if !self.switch("raw_shell")? {
            return Ok(JobRequest::Call { function: self.function()?, args: self.arguments(parses_words)? });
        }
        let words = self.take::<OneOrMany<String>>("arg")?.into_iter().flat_map(|words| words.0);
        Ok(JobRequest::Raw(std::iter::once(self.require("fun")?).chain(words).collect::<Vec<_>>().join(" ")))
    }
}

impl Call {
    /// `fields` have had their credentials taken. A form has only text, so its words are read as YAML.
    pub fn read(fields: Map, is_form: bool, setup: &Setup) -> Result<Self> {
        let mut fields = Fields(fields);
        let name: String = fields.require("client")?;
        let Some(client) = Client::named(&name) else {
            fail!("brine has no client '{name}'; it has {}", Client::ALL.map(|(name, _)| name).join(", "));
        };
        if !setup.clients.contains(&client) {
            fail!("Client disabled: '{name}'. Name it in netapi_enable_clients.");
        }
        let mut call_options =
            CallOptions { client, jid: None, is_full_return: fields.switch("full_return")?, warnings: Vec::new() };
        let metadata = fields.take("metadata")?.map(Box::new);
        let work = if matches!(client, Client::Runner | Client::RunnerAsync) {
            if fields.take::<Value>("timeout")?.is_some() {
                call_options.warnings.push("timeout has no effect: a runner is waited for until it ends".into());
            }
            let (function, mut args) = (fields.function()?, fields.arguments(true)?);
            args.named.extend(fields.0);
            Work::Runner { function, args }
        } else {
            let jid = fields.take::<String>("jid")?.filter(|jid| !jid.is_empty());
            call_options.jid = jid.map(|jid| jid.parse().map_err(Error::new)).transpose()?;
            let order = fields.order(is_form || matches!(client, Client::Ssh | Client::SshAsync))?;
            Work::Hosts {
                target: fields.target()?,
                order,
                job_options: options::read(fields, &mut call_options, setup)?,
            }
        };
        Ok(Self { call_options, metadata, work })
    }
}
