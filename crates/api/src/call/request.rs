//! One call of Salt's REST protocol (a "lowstate" chunk), from its fields to a typed request.

use std::time::Duration;

use brine_daemon::input::Seconds;
use brine_functions::{Args, Error, Result, fail};
use brine_master::{JobOptions, JobRequest, Target};
use brine_value::{Map, Value};

use super::fields::Fields;
use super::options::{self, CallOptions};
use crate::client::Client;
use crate::setup::Setup;

pub struct Call {
    pub call_options: CallOptions,
    pub metadata: Option<Box<Value>>,
    pub work: Work<Target>,
}

#[allow(clippy::large_enum_variant, reason = "most calls are for hosts")]
pub enum Work<T> {
    Hosts { target: T, order: JobRequest, job_options: JobOptions },
    Runner { function: String, args: Args, timeout: Option<Duration> },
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
                call_options
                    .warnings
                    .push("timeout has no effect: a runner is waited for until it ends, or until job_timeout".into());
            }
            let (function, mut args) = (fields.function()?, fields.arguments(true)?);
            let timeout = fields.take::<Seconds>("job_timeout")?.map(|seconds| seconds.0);
            args.named.extend(fields.0);
            Work::Runner { function, args, timeout }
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
