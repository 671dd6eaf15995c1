use brine_engine::{CheckResult, StateContext};
use brine_functions::Result;
use brine_value::map;

use crate::mysql::{Server, identifier, literal};
use crate::registry::register_states;
use crate::shared::change::Change;

register_states! {
    /// Creates a MariaDB or MySQL database, or changes its character set or collation.
    "mysql_database.present" => present;
    /// Drops a MariaDB or MySQL database.
    "mysql_database.absent" => absent;
}

server_arguments! {
    struct Present {
        /// The database.
        name: String,
        /// Its default character set.
        character_set: Option<String>,
        /// Its default collation.
        collate: Option<String>,
    }

    struct Absent {
        /// The database.
        name: String,
    }
}

/// A database's character set and collation, with a tab between them.
fn find(server: &Server, name: &str) -> Result<Option<String>> {
    let columns = "DEFAULT_CHARACTER_SET_NAME, DEFAULT_COLLATION_NAME";
    let query = format!("SELECT {columns} FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = {}", literal(name));
    Ok(server.rows(&query)?.pop())
}

/// Servers report `utf8` as `utf8mb3`.
fn canonical(name: &str) -> String {
    name.to_lowercase().replace("utf8mb3", "utf8")
}

pub fn present(turn: &StateContext<'_>, state: Present) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let settings = [("CHARACTER SET", &state.character_set), ("COLLATE", &state.collate)];
    let is_met = |current: &str| {
        let mut pairs = settings.iter().zip(current.split('\t'));
        pairs.all(|((_, wanted), current)| wanted.as_ref().is_none_or(|wanted| canonical(wanted) == canonical(current)))
    };
    let (action, verb, change) = match find(&server, name)? {
        Some(current) if is_met(&current) => {
            return Ok(CheckResult::unchanged(format!("Database {name} is already present")));
        }
        Some(_) => ("ALTER", "updated", "Updated"),
        None => ("CREATE", "created", "Present"),
    };
    let clauses: String = settings
        .iter()
        .filter_map(|(keyword, value)| Some(format!(" {keyword} {}", literal(value.as_ref()?))))
        .collect();
    let script = server.script([format!("{action} DATABASE {}{clauses}", identifier(name))]);
    Ok(Change::new(script, format!("Database {name}"), verb).reporting(map! { name => change }))
}

fn absent(turn: &StateContext<'_>, state: Absent) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    if find(&server, name)?.is_none() {
        return Ok(CheckResult::unchanged(format!("Database {name} is not present")));
    }
    let script = server.script([format!("DROP DATABASE {}", identifier(name))]);
    Ok(Change::new(script, format!("Database {name}"), "removed").reporting(map! { name => "Absent" }))
}
