/// Declares the arguments of states that talk to a server.
macro_rules! server_arguments {
    ($(struct $name:ident { $($fields:tt)* })*) => {$(
        brine_functions::arguments! {
            pub struct $name {
                $($fields)*
                /// Who runs `psql`; by default `postgres`, if the server is local.
                user: Option<String>,
                /// The database to connect to.
                maintenance_db: Option<String>,
                /// The role to connect as.
                db_user: Option<String>,
                /// Its password.
                db_password: Option<String>,
                /// The server's host, or the folder of its socket.
                db_host: Option<String>,
                /// The server's port.
                db_port: Option<String>,
            }
        }

        impl $name {
            fn server(&self, turn: &StateContext<'_>) -> Result<crate::postgres::Server> {
                let login = crate::postgres::Login {
                    runas: self.user.as_deref(),
                    database: self.maintenance_db.as_deref(),
                    user: self.db_user.as_deref(),
                    password: self.db_password.as_deref(),
                    host: self.db_host.as_deref(),
                    port: self.db_port.as_deref(),
                };
                crate::postgres::Server::new(turn.context, &login)
            }
        }
    )*};
}

mod cluster;
mod database;
mod objects;
mod privileges;
mod role;

use brine_engine::{CheckResult, StateContext};
use brine_functions::Result;
use brine_value::map;

use crate::postgres::{Server, identifier};
use crate::registry::register_states;
use crate::shared::change::Change;
use crate::shared::effect::Effect;

register_states! {
    /// Creates or updates a PostgreSQL role that can log in.
    "postgres_user.present" => |turn: &StateContext<'_>, state| role::present(turn, &state, true);
    /// Drops a PostgreSQL role.
    "postgres_user.absent" => |turn: &StateContext<'_>, state: Named| ROLE.drop(&state.server(turn)?, &state.name, "");
    /// Creates or updates a PostgreSQL role that cannot log in.
    "postgres_group.present" => |turn: &StateContext<'_>, state| role::present(turn, &state, false);
    /// Drops a PostgreSQL role.
    "postgres_group.absent" => |turn: &StateContext<'_>, state: Named| ROLE.drop(&state.server(turn)?, &state.name, "");
    /// Drops a PostgreSQL database.
    "postgres_database.absent" => |turn: &StateContext<'_>, state: Named| DATABASE.drop(&state.server(turn)?, &state.name, "");
    /// Drops a tablespace.
    "postgres_tablespace.absent" => |turn: &StateContext<'_>, state: Named| TABLESPACE.drop(&state.server(turn)?, &state.name, "");
}

server_arguments! {
    struct Named {
        /// What to drop.
        name: String,
    }
}

/// A kind of object, and where the server lists those.
struct Kind {
    noun: &'static str,
    catalogue: &'static str,
    column: &'static str,
}

const ROLE: Kind = Kind { noun: "Role", catalogue: "pg_roles", column: "rolname" };
const DATABASE: Kind = Kind { noun: "Database", catalogue: "pg_database", column: "datname" };
const SCHEMA: Kind = Kind { noun: "Schema", catalogue: "pg_namespace", column: "nspname" };
const EXTENSION: Kind = Kind { noun: "Extension", catalogue: "pg_extension", column: "extname" };
const TABLESPACE: Kind = Kind { noun: "Tablespace", catalogue: "pg_tablespace", column: "spcname" };

impl Kind {
    fn exists(&self, server: &Server, name: &str) -> Result<bool> {
        server.has(self.catalogue, self.column, name)
    }

    fn change<E: Effect + 'static>(&self, name: &str, effect: E, verb: &str) -> Change<E> {
        Change::new(effect, format!("{} {name}", self.noun), verb)
    }

    fn unchanged(&self, name: &str) -> CheckResult {
        CheckResult::unchanged(format!("{} {name} is already present", self.noun))
    }

    /// `clauses` follow the name in the statement.
    fn create(&self, server: &Server, name: &str, clauses: &str) -> CheckResult {
        let script = server.script([format!("CREATE {} {}{clauses}", self.noun, identifier(name))]);
        self.change(name, script, "created").reporting(map! { name => "Present" })
    }

    fn drop(&self, server: &Server, name: &str, clauses: &str) -> Result<CheckResult> {
        if !self.exists(server, name)? {
            return Ok(CheckResult::unchanged(format!("{} {name} is not present", self.noun)));
        }
        let script = server.script([format!("DROP {} {}{clauses}", self.noun, identifier(name))]);
        Ok(self.change(name, script, "removed").reporting(map! { name => "Absent" }))
    }
}
