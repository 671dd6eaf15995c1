use brine_engine::{CheckResult, StateContext};
use brine_functions::Result;
use brine_value::{Map, Value, map};

use super::ROLE;
use crate::postgres::{Hashing, Server, clause, identifier, is_set, literal, text};
use crate::shared::arguments::CommaList;

server_arguments! {
    struct Role {
        /// The role.
        name: String,
        /// Whether it may create databases.
        createdb: Option<bool>,
        /// Whether it may create roles.
        createroles: Option<bool>,
        /// Whether it is a superuser.
        superuser: Option<bool>,
        /// Whether it may replicate.
        replication: Option<bool>,
        /// Whether it has the privileges of its groups.
        inherit: Option<bool>,
        /// Whether it may log in.
        login: Option<bool>,
        /// Its password, or a hash of that.
        password: Option<String>,
        /// A password that is set only when the role is created.
        default_password: Option<String>,
        /// How the password is hashed: `scram-sha-256` or `md5`. By default, and for a boolean, as the server is set up.
        encrypted: Hashing = Hashing::Unspecified,
        /// Whether to set the password on every run, where the stored one may not be read.
        refresh_password: bool = false,
        /// When the password expires.
        valid_until: Option<String>,
        /// The roles that it is a member of, among others.
        groups: CommaList<String>,
    }
}

/// Something that a role may or may not do.
struct Attribute {
    argument: &'static str,
    keyword: &'static str,
    column: &'static str,
    wanted: Option<bool>,
}

impl Role {
    fn attributes(&self) -> [Attribute; 6] {
        [
            ("createdb", "CREATEDB", "rolcreatedb", self.createdb),
            ("inherit", "INHERIT", "rolinherit", self.inherit),
            ("login", "LOGIN", "rolcanlogin", self.login),
            ("createroles", "CREATEROLE", "rolcreaterole", self.createroles),
            ("replication", "REPLICATION", "rolreplication", self.replication),
            ("superuser", "SUPERUSER", "rolsuper", self.superuser),
        ]
        .map(|(argument, keyword, column, wanted)| Attribute { argument, keyword, column, wanted })
    }

    fn current(&self, server: &Server) -> Result<Option<Value>> {
        // Only a superuser may read pg_authid.
        let catalogue = if self.password.is_some() && !self.refresh_password { "pg_authid" } else { "pg_roles" };
        server.row(&format!(
            "SELECT r.*, coalesce(rolvaliduntil, 'infinity') = {}::timestamptz AS expires_as_wanted, \
             ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid) AS groups \
             FROM {catalogue} r WHERE rolname = {}",
            literal(self.valid_until.as_deref().unwrap_or("infinity")),
            literal(&self.name),
        ))
    }

    /// A SCRAM secret lets the role in under either method, so only an explicit `md5` replaces it.
    fn has_password(&self, server: &Server, password: &str, current: &Value) -> Result<bool> {
        let stored = text(current, "rolpassword");
        let hashing = if stored.starts_with("md5") { self.encrypted.on(server)? } else { self.encrypted };
        Ok(!self.refresh_password && hashing.matches(&self.name, password, stored)?)
    }
}

/// A role that is created without a word on `login` gets `logs_in`.
pub fn present(turn: &StateContext<'_>, state: &Role, logs_in: bool) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let current = state.current(&server)?;
    let (mut options, mut updates) = (String::new(), Map::new());
    for Attribute { argument, keyword, column, wanted } in state.attributes() {
        if let Some(wanted) = wanted.filter(|&wanted| current.as_ref().is_none_or(|row| is_set(row, column) != wanted))
        {
            options += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
            updates.insert(argument, wanted);
        }
    }
    let password = match (&current, &state.password) {
        (Some(row), Some(password)) if state.has_password(&server, password, row)? => None,
        (None, None) => state.default_password.as_ref(),
        (_, password) => password.as_ref(),
    };
    if let Some(password) = password.filter(|password| !password.is_empty()) {
        options += &clause("PASSWORD", Some(&state.encrypted.on(&server)?.hash(name, password)?), literal);
        updates.insert("password", true);
    }
    if state.valid_until.is_some() && !current.as_ref().is_some_and(|row| is_set(row, "expires_as_wanted")) {
        options += &clause("VALID UNTIL", state.valid_until.as_deref(), literal);
        updates.insert("valid_until", state.valid_until.clone());
    }
    let joined = current.as_ref().and_then(|row| row.get("groups")?.as_list()).unwrap_or_default();
    let groups: Vec<_> = state.groups.0.iter().filter(|&group| !joined.contains(&group.into())).cloned().collect();
    if !groups.is_empty() {
        updates.insert("groups", groups.clone());
    }
    let role = identifier(name);
    let grants = groups.iter().map(|group| format!("GRANT {} TO {role}", identifier(group)));
    if current.is_none() {
        let creation = format!("CREATE {} {role}{options}", if logs_in { "USER" } else { "ROLE" });
        let script = server.transaction([creation].into_iter().chain(grants));
        return Ok(ROLE
            .change(name, script, "created")
            .checked_once_if(state.refresh_password)
            .reporting(map! { name => "Present" }));
    } else if updates.is_empty() {
        return Ok(ROLE.unchanged(name));
    }
    let alteration = (!options.is_empty()).then(|| format!("ALTER ROLE {role}{options}"));
    let (script, changes) = (server.transaction(alteration.into_iter().chain(grants)), map! { name => updates });
    Ok(ROLE
        .change(name, script, "updated")
        .checked_once_if(state.refresh_password)
        .predicting(changes.clone())
        .reporting(changes))
}
