//! Salt's master config, read and checked once.

mod files;
pub mod paths;
mod settings;
mod store;
mod unhonoured;

use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_functions::Fault;
use brine_functions::arguments::OneOrMany;
use brine_value::{Map, glob};

pub use self::paths::expand_pattern;
use self::paths::{absolute, expand_home, is_root, under_root, xdg_folder};
pub use self::settings::Settings;

/// The folders of each environment, in the config's order.
pub type Roots = Vec<(String, Vec<PathBuf>)>;

/// Far enough to mean "never", and near enough to add to any clock.
const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

#[derive(Debug)]
pub struct Config {
    /// Every key as it was given, the command line's included.
    pub settings: Settings,
    pub folder: PathBuf,
    /// This master's name, in the queue and in the host lock.
    pub id: String,
    pub root_dir: PathBuf,
    pub cachedir: PathBuf,
    pub pki_dir: PathBuf,
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub max_procs: usize,
    /// How long a job waits for a lost connection to come back, on both sides.
    pub reconnect_timeout: Duration,
    pub queue_timeout: Option<Duration>,
    /// `None` keeps journals for ever.
    pub keep_jobs: Option<Duration>,
    /// The keys that ask for something that brine does not do.
    pub ignored: Vec<Fault>,
}

impl Config {
    /// Reads the config in the `config_dir` of `overrides`, and lays them over it.
    pub fn load(overrides: Settings) -> Result<Self, Fault> {
        let config = Self::load_quietly(overrides)?;
        config.ignored.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }

    /// As [`Self::load`], for a caller that reports what is [`Self::ignored`] itself.
    pub fn load_quietly(overrides: Settings) -> Result<Self, Fault> {
        let (folder, users_own) = files::locate(overrides.get("config_dir")?)?;
        let mut settings = files::read(&folder)?;
        settings.overlay(overrides);
        let passwords = ["ssh_passwd", "ssh_priv_passwd"].map(|key| settings.get::<String>(key).ok().flatten());
        passwords.iter().flatten().for_each(|password| crate::secrets::keep(password));

        let folder = absolute(folder);
        let root_dir = settings.get::<String>("root_dir")?.map(|path| absolute(expand_home(&path)));
        // Salt's own defaults are folders that only root can write to.
        let own_state = xdg_folder("XDG_STATE_HOME", ".local/state").filter(|_| root_dir.is_none() && !is_root());
        let root_dir = root_dir.unwrap_or_else(|| "/".into());
        let place = |key, system, own| {
            let given = settings.get::<String>(key)?.map(|path| under_root(&root_dir, &path));
            let own = own_state.as_ref().map(|state| state.join(own));
            Ok::<_, Fault>(given.or(own).unwrap_or_else(|| under_root(&root_dir, system)))
        };
        let usual_roots = |name| if users_own { folder.join(name) } else { Path::new("/srv").join(name) };
        let max_procs = settings.get("ssh_max_procs")?.unwrap_or(25);
        if max_procs == 0 {
            return Err(settings.fault("ssh_max_procs", "must be at least 1"));
        }
        let hostname = || format!("{}_master", rustix::system::uname().nodename().to_string_lossy());
        Ok(Self {
            id: settings.get("id")?.unwrap_or_else(hostname),
            cachedir: place("cachedir", "/var/cache/salt/master", "cache")?,
            pki_dir: place("pki_dir", "/etc/salt/pki/master", "pki")?,
            file_roots: roots(&settings, "file_roots", usual_roots("salt"))?,
            pillar_roots: roots(&settings, "pillar_roots", usual_roots("pillar"))?,
            max_procs,
            reconnect_timeout: seconds(&settings, "reconnect_timeout")?.unwrap_or(Duration::from_secs(120)),
            queue_timeout: seconds(&settings, "queue_timeout")?,
            keep_jobs: Some(keep_jobs(&settings)?).filter(|keep| !keep.is_zero()),
            ignored: unhonoured::find(&settings),
            root_dir,
            folder,
            settings,
        })
    }

    /// Where brine keeps its own data, so that it can share a config with Salt.
    pub fn data_dir(&self) -> PathBuf {
        self.cachedir.join("brine")
    }

    /// The path that `key` names, if it is set. A relative one starts from the working folder.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>, Fault> {
        Ok(self.settings.get::<String>(key)?.map(|path| absolute(expand_home(&path))))
    }

    /// The path that `key` names under `root_dir`, if it is set.
    pub fn path_under_root(&self, key: &str) -> Result<Option<PathBuf>, Fault> {
        Ok(self.settings.get::<String>(key)?.map(|path| under_root(&self.root_dir, &path)))
    }

    pub fn seconds(&self, key: &str) -> Result<Option<Duration>, Fault> {
        seconds(&self.settings, key)
    }
}

fn seconds(settings: &Settings, key: &str) -> Result<Option<Duration>, Fault> {
    let convert = |count: f64| {
        let duration = Duration::try_from_secs_f64(count).map(|duration| duration.min(LONGEST_WAIT));
        duration.map_err(|_| settings.fault(key, format_args!("{count} is not a number of seconds")))
    };
    settings.get(key)?.map(convert).transpose()
}

/// The older `keep_jobs` counts hours.
fn keep_jobs(settings: &Settings) -> Result<Duration, Fault> {
    let hours = seconds(settings, "keep_jobs")?.unwrap_or(Duration::from_secs(24));
    Ok(seconds(settings, "keep_jobs_seconds")?.unwrap_or(hours * 60 * 60))
}

fn roots(settings: &Settings, key: &str, usual: PathBuf) -> Result<Roots, Fault> {
    use brine_functions::arguments::FromArgument;

    let Some(environments) = settings.get::<Map>(key)? else { return Ok(vec![("base".into(), vec![usual])]) };
    let expand = |path: String| if glob::is_pattern(&path) { expand_pattern(&path) } else { vec![path.into()] };
    let environment = |(name, folders)| match OneOrMany::<String>::from_argument(folders) {
        Ok(OneOrMany(folders)) => Ok((format!("{name}"), folders.into_iter().flat_map(expand).map(absolute).collect())),
        Err(error) => Err(settings.fault(key, format_args!("{name}: {error}"))),
    };
    environments.into_iter().map(environment).collect()
}
