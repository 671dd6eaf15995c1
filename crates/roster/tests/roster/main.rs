#![cfg(test)]

mod ansible;
mod backends;
mod flat;
mod targets;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use brine_roster::{Error, Host, Renderer, Roster, Selection, Settings, Target};
use brine_value::{Value, yaml};
use tempfile::TempDir;

/// Stands in for the master's renderers, and counts its decryptions.
struct Renderers(Arc<AtomicUsize>);

impl Renderer for Renderers {
    fn jinja(&self, path: &Path, text: &str) -> Result<String, String> {
        let imported = fs::read_to_string(path.with_file_name("imported")).map_err(|_| "nothing to import")?;
        Ok(text.replace("{{ imported }}", &imported))
    }

    fn gpg(&self, data: Value) -> Result<Value, String> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(yaml::load(&yaml::dump(&data, &yaml::Style::default()).replace("CIPHER", "plain")).unwrap())
    }
}

/// A config folder. `@` in its config stands for its path, and `EXAMPLES` for the repository's `roster` folder.
struct Site {
    folder: TempDir,
    config: String,
    roster: Roster,
    decryptions: Arc<AtomicUsize>,
}

impl Site {
    fn new(config: &str) -> Self {
        let (folder, decryptions) = (tempfile::tempdir().unwrap(), Arc::<AtomicUsize>::default());
        let config = config.replace('@', folder.path().to_str().unwrap());
        let config = config.replace("EXAMPLES", examples().to_str().unwrap());
        Self { folder, config, roster: Roster::new(Renderers(decryptions.clone())), decryptions }
    }

    fn flat(roster: impl AsRef<[u8]>) -> Self {
        Self::new("{}").with("roster", roster)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Makes `roster` a program. It is a link to one in the repository, since running a file just written can fail
    /// while another thread forks.
    fn with_program(self, script: &str) -> Self {
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/roster/program");
        std::os::unix::fs::symlink(program, self.path("roster")).unwrap();
        self.with("roster.sh", script)
    }

    fn settings(&self) -> Result<Settings, Error> {
        Settings::from_config(yaml::load(&self.config).unwrap().as_map().unwrap(), self.folder.path())
    }

    fn resolve(&self, target: &Target) -> Result<Selection, String> {
        let selection = self.settings().and_then(|settings| self.roster.resolve(&settings, target));
        selection.map_err(|error| self.relative(&error))
    }

    fn relative(&self, error: &Error) -> String {
        error.to_string().replace(self.path("").to_str().unwrap(), "")
    }

    fn hosts(&self) -> Vec<Host> {
        self.resolve(&Target::all()).unwrap().hosts
    }

    fn ids(&self, target: Target) -> Vec<String> {
        self.resolve(&target).unwrap().hosts.into_iter().map(|host| host.id).collect()
    }

    /// Each host as `id=user@host:port`, without what is unset.
    fn logins(&self) -> Vec<String> {
        self.hosts().iter().map(login).collect()
    }

    fn warnings(&self, target: Target) -> Vec<String> {
        self.resolve(&target).unwrap().warnings.iter().map(|warning| self.relative(warning)).collect()
    }

    fn error(&self) -> String {
        self.resolve(&Target::all()).unwrap_err()
    }
}

fn login(host: &Host) -> String {
    let user = host.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
    let port = host.port.map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}={user}{}{port}", host.id, host.host)
}

fn glob(pattern: &str) -> Target {
    Target::Glob(pattern.into())
}

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../roster")
}
