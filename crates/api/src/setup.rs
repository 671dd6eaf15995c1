//! All that the config says to the daemon, checked at once. A reload replaces it whole.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use brine_functions::Fault;
use brine_master::Master;
use brine_site::config::Config;

use crate::audit::Audit;
use crate::auth::Policy;
use crate::call::Client;
use crate::http::HttpSettings;
use crate::reactor::ReactorMap;
use crate::startup;

/// The keys that only a restart can change.
const FIXED: [&str; 4] = ["store", "cachedir", "root_dir", "id"];

pub struct Setup {
    pub master: Arc<Master>,
    pub http: Option<HttpSettings>,
    pub policy: Policy,
    pub audit: Audit,
    pub clients: Vec<Client>,
    pub allows_raw_shell: bool,
    /// The roster files, and folders of them, that a caller may name.
    pub rosters: Vec<PathBuf>,
    pub reactor: ReactorMap,
    /// How often one hook may set the reactor off in a minute.
    pub hook_rate: u32,
    pub presence_interval: Option<Duration>,
    pub max_jobs: usize,
    pub idle_timeout: Duration,
    pub drain_timeout: Duration,
}

impl Setup {
    pub fn new(program: brine_master::Program, config: Config, earlier: Option<&Self>) -> Result<Self, Fault> {
        let settings = &config.settings;
        let http = HttpSettings::read(&config)?;
        if let Some(earlier) = earlier {
            let before = earlier.master.config().settings.values();
            if let Some(key) = FIXED.into_iter().find(|&key| before.get(key) != settings.values().get(key)) {
                return Err(settings.fault(key, "this changes only with a restart"));
            }
            let address = |http: &Option<HttpSettings>| http.as_ref().map(|http| (http.host.clone(), http.port));
            if address(&http) != address(&earlier.http) {
                return Err(settings.fault("rest_cherrypy", "the host and the port change only with a restart"));
            }
        }
        startup::check(&config)?;
        let (policy, clients) = (Policy::read(&config)?, Client::enabled(&config));
        if http.is_some() && policy.is_empty() {
            tracing::warn!("there is no external_auth, so the API runs nothing");
        } else if http.is_some() && clients.is_empty() {
            tracing::warn!("netapi_enable_clients names no client, so the API takes no calls");
        }
        let keys = &config.keys;
        Ok(Self {
            audit: Audit::open(http.as_ref().and_then(|http| http.audit_file.as_deref()))?,
            http,
            policy,
            clients,
            allows_raw_shell: keys.netapi_allow_raw_shell,
            rosters: keys.rosters.iter().map(Into::into).collect(),
            reactor: ReactorMap::read(&config)?,
            hook_rate: keys.reactor_hook_rate,
            presence_interval: keys.presence_interval.map(|seconds| seconds.0),
            max_jobs: keys.max_queued_jobs,
            idle_timeout: keys.ssh_idle_timeout.0,
            drain_timeout: keys.drain_timeout.0,
            master: Master::serving(program, config, earlier.map(|earlier| &*earlier.master))?,
        })
    }
}

/// A boolean that must be one: by Python's truth, the text `false` would turn a safeguard off.
#[derive(Clone, Copy, Debug, Default)]
pub struct Switch(pub bool);

impl brine_functions::arguments::FromArgument for Switch {
    const REQUIRED: bool = false;

    fn from_argument(value: brine_value::Value) -> brine_functions::Result<Self> {
        match value.to_string().to_lowercase().as_str() {
            "true" | "1" => Ok(Self(true)),
            "false" | "0" | "none" | "" => Ok(Self(false)),
            _ => brine_functions::fail!("expected true or false, found {}", value.kind()),
        }
    }
}
