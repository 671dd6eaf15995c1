//! Gets a connection to a host, and runs what the user wants done on a job's first one.

use brine_functions::Error;
use brine_transport::{Connection, Exit, LocalOptions, Output};

use super::connection_settings::Route;
use super::host_job::{AttemptError, HostJob};
use super::task::Task;

impl HostJob {
    /// Returns a connection, and whether an earlier job left it.
    pub async fn connect_or_reuse(&self) -> Result<(Connection, bool), AttemptError> {
        let mut _login = None;
        if let Some(kept) = &self.job.connections {
            // A raw command leaves no record, so a kept connection that proved dead would leave its outcome unknown.
            // A step takes even a closed one: the host has gone since the last step, and is then waited for.
            let may_reuse = !matches!(*self.task, Task::Raw(_)) && self.give_up_at.is_none();
            let usable = || std::iter::from_fn(|| kept.take(&self.host)).find(|it| self.job.is_step || it.is_open());
            let reuse = || may_reuse.then(usable).flatten().map(|connection| (connection, true));
            if let Some(reused) = reuse() {
                return Ok(reused);
            }
            _login = kept.admit_login(&self.host).await;
            if let Some(reused) = reuse() {
                return Ok(reused);
            }
        }
        match self.connect().await {
            Ok(connection) => Ok((connection, false)),
            Err(error) if error.is_refusal() => Err(AttemptError::during(error.stage(), &error.into())),
            Err(error) => Err(AttemptError::disconnected(format!("{}: {error}", error.stage()))),
        }
    }

    async fn connect(&self) -> Result<Connection, brine_transport::Error> {
        match &self.connection_settings.route {
            Route::Local => Ok(Connection::local(LocalOptions::default())),
            Route::Ssh(options) => self.job.master.connector.connect(options).await,
        }
    }

    /// Deploys the key and runs `ssh_pre_hook`.
    pub async fn run_login_hooks(&self, connection: &Connection) -> Result<(), AttemptError> {
        let launch = &self.connection_settings.launch;
        if let Some(key) = &self.connection_settings.key_to_deploy {
            let added = brine_thin::authorize_key(connection, key, launch.timeout).await;
            added.map_err(|error| AttemptError::during("--key-deploy", &error))?;
        }
        let Some(hook) = &self.host.ssh_pre_hook else { return Ok(()) };
        let ran = brine_thin::raw_shell(connection, launch, hook).await;
        match ran.map_err(|error| AttemptError::during("ssh_pre_hook", &error))? {
            Output { exit: Exit::Code(0), .. } => Ok(()),
            Output { stdout, stderr, exit } => {
                let said = brine_transport::last_lines(&[stdout, stderr].concat());
                Err(Error::during("ssh_pre_hook failed", brine_thin::Ending { exit, said }).into())
            }
        }
    }
}
