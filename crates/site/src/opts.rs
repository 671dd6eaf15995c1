//! The `opts` that templates and functions see. A host gets only what is listed here.

use std::sync::Arc;

use brine_roster::Host;
use brine_value::{Map, Value, map};

use crate::config::{Config, Roots};

/// The master's keys that bear on compiling and running states, and hold no secret.
const SHARED_WITH_HOSTS: &[&str] = &[
    "allow_undefined",
    "backup_mode",
    "default_top",
    "env_order",
    "failhard",
    "hash_type",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "lock_saltenv",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillar_source_merging_strategy",
    "pillarenv",
    "pillarenv_from_saltenv",
    "renderer",
    "saltenv",
    "state_aggregate",
    "state_auto_order",
    "state_max_parallel",
    "state_top",
    "state_top_saltenv",
    "test",
    "top_file_merging_strategy",
    "use_superseded",
];

/// Needed where states are compiled, and telling too much of other hosts to be sent.
const KEPT_ON_THE_MASTER: &[&str] = &[
    "disabled_requisites",
    "file_roots",
    "global_state_conditions",
    "master_tops",
    "master_tops_first",
    "nodegroups",
    "pillar_roots",
];

pub struct Opts {
    pub for_host: Arc<Map>,
    pub for_states: Arc<Map>,
    pub for_pillar: Arc<Map>,
}

/// The master's own: its config, with the paths worked out.
pub fn of_master(config: &Config) -> Map {
    let text = |path: &std::path::Path| Value::from(path.to_string_lossy().into_owned());
    let roots = |roots: &Roots| -> Map {
        roots.iter().map(|(name, folders)| (name, folders.iter().map(|path| text(path)).collect::<Value>())).collect()
    };
    let mut opts = config.settings.values().clone();
    opts.retain(|key, _| !matches!(key.as_str(), Some("store" | "ssh_passwd" | "ssh_priv_passwd" | "sharedsecret")));
    opts.extend(map! {
        "__cli" => "salt-ssh",
        "id" => &config.id,
        "config_dir" => text(&config.folder),
        "conf_file" => text(&config.folder.join("master")),
        "cachedir" => text(&config.cachedir),
        "file_roots" => roots(&config.file_roots),
        "pillar_roots" => roots(&config.pillar_roots),
    });
    opts
}

impl Opts {
    /// Leaves states and calls with what the host is sent, and with the keys that change what a state does.
    pub fn hide_master_config(&mut self) {
        let mut opts = Map::clone(&self.for_host);
        for key in ["disabled_requisites", "global_state_conditions"] {
            opts.extend(self.for_states.get(key).map(|value| (key.into(), value.clone())));
        }
        self.for_states = opts.into();
    }

    pub fn new(master: &Map, host: &Host) -> Self {
        let pick =
            |keys: &[&str]| -> Map { keys.iter().filter_map(|&key| Some((key, master.get(key)?.clone()))).collect() };
        // Formulas tell salt-ssh from a minion by the two `__cli` keys.
        let mut for_host = map! {
            "__cli" => "salt-call",
            "__master_opts__" => map! { "__cli" => "salt-ssh" },
            "config_dir" => "/etc/salt",
            "cachedir" => "/var/cache/salt/minion",
            "file_client" => "local",
            "saltenv" => Value::Null,
            "pillarenv" => Value::Null,
            "test" => false,
        };
        for_host.extend(pick(SHARED_WITH_HOSTS));
        for_host.extend(master.get("ssh_minion_opts").and_then(Value::as_map).cloned().unwrap_or_default());
        for_host.extend(host.minion_opts.clone().unwrap_or_default());
        if let Some(folder) = host.thin_dir.as_ref().map(Value::from).or_else(|| master.get("thin_dir").cloned()) {
            for_host.insert("thin_dir", folder);
        }
        for_host.remove("grains");
        for_host.insert("id", &host.id);

        let mut for_states = for_host.clone();
        for_states.extend(pick(KEPT_ON_THE_MASTER));
        for_states.insert("__master_opts__", master.clone());

        let mut for_pillar = for_states.clone();
        for_pillar.extend(master.clone());
        for_pillar.insert("id", &host.id);
        Self { for_host: for_host.into(), for_states: for_states.into(), for_pillar: for_pillar.into() }
    }
}

/// The grains that the config and the roster give a host. They win over those that it reports, its `id` above all.
pub fn given_grains(master: &Map, host: &Host) -> Map {
    let of = |opts: Option<&Map>, key| opts.and_then(|opts| opts.get(key)?.as_map().cloned());
    let layers = [
        of(master.get("ssh_minion_opts").and_then(Value::as_map), "grains"),
        of(host.minion_opts.as_ref(), "grains"),
        of(Some(master), "ssh_grains"),
        host.grains.clone(),
    ];
    let mut grains = map! { "id" => &host.id };
    grains.extend(layers.into_iter().flatten().flatten());
    grains
}
