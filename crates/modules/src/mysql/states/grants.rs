use std::collections::BTreeSet;

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::{FromArgument, Only};
use brine_functions::{Result, fail};
use brine_value::{Value, map};

use crate::mysql::{Server, account, identifier};
use crate::registry::register_states;
use crate::shared::arguments::CommaList;
use crate::shared::change::Change;

register_states! {
    /// Grants privileges to a MariaDB or MySQL account.
    "mysql_grants.present" => present;
    /// Revokes privileges from a MariaDB or MySQL account.
    "mysql_grants.absent" => absent;
}

const ALL: &str = "ALL PRIVILEGES";
const GRANT_OPTION: &str = "GRANT OPTION";
/// Every account has it, since it stands for no privilege.
const USAGE: &str = "USAGE";

server_arguments! {
    struct Grants {
        /// It only names the state.
        name: String,
        /// The privileges, such as `select,insert` or `all privileges`.
        grant: CommaList<Privilege>,
        /// What they are on: `database.table`, `database.*` or `*.*`.
        database: String,
        /// The user.
        user: String,
        /// Where the user connects from.
        host: String = "localhost".into(),
        /// Whether the right to grant them to others is among them.
        grant_option: bool = false,
        /// Whether a grant takes the place of the user's other privileges on `database`.
        revoke_first: bool = false,
        /// False if the names in `database` are in backticks already.
        escape: bool = true,
        _ssl_option: Only<false>,
    }
}

struct Privilege(String);

impl Privilege {
    fn new(text: &str) -> Self {
        Self(match text.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase().as_str() {
            "ALL" => ALL.into(),
            name => name.into(),
        })
    }
}

impl FromArgument for Privilege {
    fn from_argument(value: Value) -> Result<Self> {
        match String::from_argument(value)? {
            text if text.contains('(') => fail!("brine does not support privileges on columns"),
            text if text.chars().all(|it| it.is_ascii_alphabetic() || " _".contains(it)) => Ok(Self::new(&text)),
            text => fail!("'{text}' is not a privilege"),
        }
    }
}

/// What an account holds on one database or table.
#[derive(Default)]
struct Held {
    /// As the server spells it, in which `_` may be escaped.
    scope: String,
    privileges: BTreeSet<String>,
}

impl Held {
    fn includes(&self, privilege: &str) -> bool {
        let has = |name: &str| self.privileges.contains(name);
        match privilege {
            USAGE => true,
            GRANT_OPTION => has(GRANT_OPTION),
            // MySQL 8 spells out all global privileges.
            ALL => {
                has(ALL)
                    || ["SELECT", "SUPER", "SHUTDOWN", "FILE", "CREATE TABLESPACE", "DROP ROLE"].into_iter().all(has)
            }
            // MariaDB has renamed it.
            "REPLICATION CLIENT" if has("BINLOG MONITOR") => true,
            _ => has(ALL) || has(privilege),
        }
    }
}

impl Grants {
    fn scope(&self) -> Result<String> {
        let Some((database, table)) = self.database.rsplit_once('.') else {
            fail!("'{}' is not of the form database.table or database.*", self.database);
        };
        let quote = |name: &str| match name {
            "*" => name.to_owned(),
            _ if self.escape => identifier(name),
            _ => identifier(name.trim_matches('`')),
        };
        Ok(format!("{}.{}", quote(database), quote(table)))
    }

    fn wanted(&self) -> Result<impl Iterator<Item = &str>> {
        if self.grant.0.is_empty() {
            fail!("the argument 'grant' is missing");
        }
        Ok(self.grant.0.iter().map(|privilege| privilege.0.as_str()).chain(self.grant_option.then_some(GRANT_OPTION)))
    }

    fn held(&self, server: &Server) -> Result<Held> {
        let mut held = Held { scope: self.scope()?, ..Held::default() };
        if server.authentication(&self.user, &self.host)?.is_none() {
            return Ok(held);
        }
        let unescaped = |scope: &str| scope.replace(r"\_", "_");
        for line in server.rows(&format!("SHOW GRANTS FOR {}", account(&self.user, &self.host)))? {
            let Some((privileges, rest)) = line.strip_prefix("GRANT ").and_then(|it| it.split_once(" ON ")) else {
                continue;
            };
            let Some((scope, rest)) = rest.split_once(" TO ") else { continue };
            if unescaped(scope) == unescaped(&held.scope) {
                held.scope = scope.into();
                let names = privileges.split(", ").chain(rest.contains(" WITH GRANT OPTION").then_some(GRANT_OPTION));
                held.privileges.extend(names.filter(|&name| name != USAGE).map(str::to_owned));
            }
        }
        Ok(held)
    }

    fn subject(&self) -> String {
        format!("The grant on {} for {}@{}", self.database, self.user, self.host)
    }

    /// One statement for each privilege, since `ALL` may not stand in a list.
    fn revocations<'a>(&self, scope: &str, privileges: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let account = account(&self.user, &self.host);
        privileges.into_iter().map(|privilege| format!("REVOKE {privilege} ON {scope} FROM {account}")).collect()
    }
}

fn present(turn: &StateContext<'_>, state: Grants) -> Result<CheckResult> {
    let server = state.server(turn)?;
    let held = state.held(&server)?;
    let has_account = || server.authentication(&state.user, &state.host).map(|found| found.is_some());
    if state.wanted()?.all(|privilege| held.includes(privilege)) && (!held.privileges.is_empty() || has_account()?) {
        return Ok(CheckResult::unchanged(format!("{} is already present", state.subject())));
    }
    let clears = state.revoke_first && held.privileges.iter().any(|privilege| privilege != GRANT_OPTION);
    let mut statements = state.revocations(&held.scope, clears.then_some(ALL));
    let privileges: Vec<_> = state.grant.0.iter().map(|privilege| privilege.0.as_str()).collect();
    let (account, option) =
        (account(&state.user, &state.host), if state.grant_option { " WITH GRANT OPTION" } else { "" });
    statements.push(format!("GRANT {} ON {} TO {account}{option}", privileges.join(", "), held.scope));
    Ok(Change::new(server.script(statements), state.subject(), "added").reporting(map! { state.name => "Present" }))
}

fn absent(turn: &StateContext<'_>, state: Grants) -> Result<CheckResult> {
    if state.revoke_first {
        fail!("'revoke_first' is only for granting");
    }
    let server = state.server(turn)?;
    let held = state.held(&server)?;
    let is_held = |&privilege: &&str| match privilege {
        ALL => held.privileges.iter().any(|privilege| privilege != GRANT_OPTION),
        _ => privilege != USAGE && held.includes(privilege),
    };
    let statements = state.revocations(&held.scope, state.wanted()?.filter(is_held));
    if statements.is_empty() {
        return Ok(CheckResult::unchanged(format!("{} is not present", state.subject())));
    }
    Ok(Change::new(server.script(statements), state.subject(), "revoked").reporting(map! { state.name => "Absent" }))
}
