use brine_engine::{CheckResult, StateContext};
use brine_functions::{Result, fail};
use brine_value::map;

use super::DATABASE;
use crate::postgres::{Script, Server, clause, identifier, literal, text};
use crate::registry::register_states;

register_states! {
    /// Creates a PostgreSQL database, or changes its owner or tablespace.
    "postgres_database.present" => present;
}

/// The kind and name of what users have put in a database. A column's sequence follows its table, and an extension
/// keeps its own.
const CONTENTS: &str = "
    SELECT it.type, it.identity FROM (
        SELECT tableoid, oid, oid AS schema FROM pg_namespace
        UNION ALL SELECT tableoid, oid, relnamespace FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f')
        UNION ALL SELECT tableoid, oid, pronamespace FROM pg_proc
    ) AS o JOIN pg_namespace n ON n.oid = o.schema, pg_identify_object(o.tableoid, o.oid, 0) AS it
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid
        AND (deptype = 'e' OR it.type = 'sequence' AND deptype IN ('a', 'i')))";

server_arguments! {
    struct Database {
        /// The database.
        name: String,
        /// The role that owns it.
        owner: Option<String>,
        /// Whether a new owner also gets its schemas, tables, views, sequences and functions.
        owner_recurse: bool = false,
        /// Its default tablespace.
        tablespace: Option<String>,
        /// Its encoding, which cannot be changed later.
        encoding: Option<String>,
        /// Its locale for sorting, which cannot be changed later.
        lc_collate: Option<String>,
        /// Its locale for classes of characters, which cannot be changed later.
        lc_ctype: Option<String>,
        /// The database that it starts as a copy of.
        template: Option<String>,
    }
}

fn present(turn: &StateContext<'_>, state: Database) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let current = server.row(&format!(
        "SELECT pg_get_userbyid(datdba) AS owner, spcname AS tablespace, datcollate AS lc_collate, \
         datctype AS lc_ctype, CASE WHEN encoding = pg_char_to_encoding({0}) THEN {0} \
         ELSE pg_encoding_to_char(encoding)::text END AS encoding \
         FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = {1}",
        literal(state.encoding.as_deref().unwrap_or_default()),
        literal(name),
    ))?;
    let fixed = [("encoding", &state.encoding), ("lc_collate", &state.lc_collate), ("lc_ctype", &state.lc_ctype)];
    let Some(current) = current else {
        let named = [("OWNER", &state.owner), ("TABLESPACE", &state.tablespace), ("TEMPLATE", &state.template)];
        let named = named.map(|(keyword, value)| clause(keyword, value.as_deref(), identifier));
        let fixed = fixed.map(|(keyword, value)| clause(keyword, value.as_deref(), literal));
        return Ok(DATABASE.create(&server, name, &[named, fixed].concat().concat()));
    };
    let differing = |column, wanted: &Option<String>| wanted.clone().filter(|wanted| wanted != text(&current, column));
    if let Some((column, _)) = fixed.iter().find(|(column, wanted)| differing(*column, wanted).is_some()) {
        fail!("Database {name} has the {column} {}, which cannot be changed", text(&current, column));
    }
    let (owner, tablespace) = (differing("owner", &state.owner), differing("tablespace", &state.tablespace));
    if owner.is_none() && tablespace.is_none() {
        return Ok(DATABASE.unchanged(name));
    }
    let heir = owner.as_ref().filter(|_| state.owner_recurse);
    let handover = heir.map(|owner| hand_over(&server.in_database(name), owner)).transpose()?;
    let alterations =
        [("OWNER TO", owner), ("SET TABLESPACE", tablespace)].into_iter().filter_map(|(action, value)| {
            Some(format!("ALTER DATABASE {} {action} {}", identifier(name), identifier(&value?)))
        });
    let change = DATABASE.change(name, (handover, server.script(alterations)), "altered");
    Ok(change.reporting(map! { name => "Parameters changed" }))
}

fn hand_over(database: &Server, owner: &str) -> Result<Script> {
    let alteration =
        |row| format!("ALTER {} {} OWNER TO {}", text(row, "type"), text(row, "identity"), identifier(owner));
    Ok(database.transaction(database.rows(CONTENTS)?.iter().map(alteration)))
}
