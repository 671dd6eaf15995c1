use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::Ignored;
use brine_functions::{Result, fail};
use brine_value::map;
use sha1::{Digest, Sha1};

use crate::mysql::{Server, account, identifier, literal};
use crate::registry::register_states;
use crate::shared::change::Change;

register_states! {
    /// Creates a MariaDB or MySQL account, or changes how it logs in.
    "mysql_user.present" => present;
    /// Drops a MariaDB or MySQL account.
    "mysql_user.absent" => absent;
}

const NATIVE: &str = "mysql_native_password";

server_arguments! {
    struct Present {
        /// The user.
        name: String,
        /// Where the user connects from.
        host: String = "localhost".into(),
        /// The password.
        password: Option<String>,
        /// Its hash, in place of `password`.
        password_hash: Option<String>,
        /// Whether there may be no password.
        allow_passwordless: bool = false,
        /// Whether an account without a password is for the system's user of that name.
        unix_socket: bool = false,
        /// The plugin that checks the password.
        auth_plugin: String = NATIVE.into(),
        /// Every supported server has `authentication_string`.
        _password_column: Ignored,
    }

    struct Absent {
        /// The user.
        name: String,
        /// Where the user connects from.
        host: String = "localhost".into(),
    }
}

enum Credential {
    /// What the plugin is to store.
    Stored(String),
    /// For a plugin whose hash is salted.
    Password(String),
    Socket,
}

impl Present {
    fn credential(&self) -> Result<Credential> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        Ok(match (given(&self.password), given(&self.password_hash)) {
            (Some(password), _) if self.auth_plugin == NATIVE => {
                Credential::Stored(format!("*{}", brine_jinja::digest("sha1", &Sha1::digest(password))?.to_uppercase()))
            }
            (Some(password), _) => Credential::Password(password),
            (None, Some(hash)) => Credential::Stored(hash),
            _ if !self.allow_passwordless => fail!("'password', 'password_hash' or 'allow_passwordless' is needed"),
            _ if self.unix_socket => Credential::Socket,
            _ => Credential::Stored(String::new()),
        })
    }

    fn has(&self, server: &Server, credential: &Credential, (plugin, stored): &(String, String)) -> bool {
        match credential {
            Credential::Stored(hash) => *plugin == self.auth_plugin && stored == hash,
            Credential::Password(password) => *plugin == self.auth_plugin && server.admits(&self.name, password),
            Credential::Socket => plugin.ends_with("_socket"),
        }
    }

    fn identification(&self, server: &Server, credential: &Credential) -> Result<String> {
        let plugin = identifier(&self.auth_plugin);
        Ok(match credential {
            Credential::Stored(hash) => format!("{plugin} AS {}", literal(hash)),
            Credential::Password(password) if server.is_mariadb()? => {
                format!("{plugin} AS PASSWORD({})", literal(password))
            }
            Credential::Password(password) => format!("{plugin} BY {}", literal(password)),
            Credential::Socket => if server.is_mariadb()? { "unix_socket" } else { "auth_socket" }.into(),
        })
    }
}

fn present(turn: &StateContext<'_>, state: Present) -> Result<CheckResult> {
    let (server, credential) = (state.server(turn)?, state.credential()?);
    let subject = format!("User {}@{}", state.name, state.host);
    let (action, verb, change) = match server.authentication(&state.name, &state.host)? {
        Some(current) if state.has(&server, &credential, &current) => {
            return Ok(CheckResult::unchanged(format!("{subject} is already present")));
        }
        Some(_) => ("ALTER", "updated", "Updated"),
        None => ("CREATE", "created", "Present"),
    };
    let (account, identification) = (account(&state.name, &state.host), state.identification(&server, &credential)?);
    let script = server.script([format!("{action} USER {account} IDENTIFIED WITH {identification}")]);
    // A salted password is checked by logging in, which an account for another host cannot do from here.
    let is_salted = matches!(credential, Credential::Password(_));
    Ok(Change::new(script, subject, verb).checked_once_if(is_salted).reporting(map! { state.name => change }))
}

fn absent(turn: &StateContext<'_>, state: Absent) -> Result<CheckResult> {
    let (server, subject) = (state.server(turn)?, format!("User {}@{}", state.name, state.host));
    if server.authentication(&state.name, &state.host)?.is_none() {
        return Ok(CheckResult::unchanged(format!("{subject} is not present")));
    }
    let script = server.script([format!("DROP USER {}", account(&state.name, &state.host))]);
    Ok(Change::new(script, subject, "removed").reporting(map! { state.name => "Absent" }))
}
