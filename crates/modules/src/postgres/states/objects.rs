//! Schemas, extensions and tablespaces.

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::{Ignored, Unsupported};
use brine_functions::{Result, fail};
use brine_value::{Map, Value, map};

use super::{EXTENSION, SCHEMA, TABLESPACE};
use crate::postgres::{clause, identifier, is_set, literal, text};
use crate::registry::register_states;

register_states! {
    /// Creates a schema.
    "postgres_schema.present" => schema_present;
    /// Drops a schema.
    "postgres_schema.absent" => schema_absent;
    /// Installs, upgrades or moves an extension, in `maintenance_db`.
    "postgres_extension.present" => extension_present;
    /// Drops an extension from `maintenance_db`.
    "postgres_extension.absent" => extension_absent;
    /// Creates a tablespace, or changes its owner or options.
    "postgres_tablespace.present" => tablespace_present;
}

server_arguments! {
    struct Schema {
        /// The schema.
        name: String,
        /// The database that it is in.
        dbname: String,
        /// The role that owns it.
        owner: Option<String>,
    }

    struct NoSchema {
        /// The schema, which has to be empty.
        name: String,
        /// The database that it is in.
        dbname: String,
    }

    struct Extension {
        /// The extension.
        name: String,
        /// The schema for its objects.
        schema: Option<String>,
        /// The least version to have.
        ext_version: Option<String>,
        /// An extension that exists is never created again.
        _if_not_exists: Ignored,
        _from_version: Unsupported,
    }

    struct NoExtension {
        /// The extension.
        name: String,
        /// Whether what depends on it goes too.
        cascade: bool = false,
        /// That is how it is without `cascade`.
        _restrict: Ignored,
        /// An extension that is missing is never dropped.
        _if_exists: Ignored,
    }

    struct Tablespace {
        /// The tablespace.
        name: String,
        /// Its folder, which has to exist.
        directory: String,
        /// Its options, such as `seq_page_cost`.
        options: Map = Map::new(),
        /// The role that owns it.
        owner: Option<String>,
    }
}

fn schema_present(turn: &StateContext<'_>, state: Schema) -> Result<CheckResult> {
    let database = state.server(turn)?.in_database(&state.dbname);
    let (name, owner) = (state.name.as_str(), state.owner.as_deref());
    let query =
        format!("SELECT pg_get_userbyid(nspowner) AS owner FROM pg_namespace WHERE nspname = {}", literal(name));
    let Some(current) = database.row(&query)? else {
        return Ok(SCHEMA.create(&database, name, &clause("AUTHORIZATION", owner, identifier)));
    };
    let Some(owner) = owner.filter(|owner| *owner != text(&current, "owner")) else {
        return Ok(SCHEMA.unchanged(name));
    };
    let script = database.script([format!("ALTER SCHEMA {} OWNER TO {}", identifier(name), identifier(owner))]);
    Ok(SCHEMA.change(name, script, "altered").reporting(map! { name => map! { "owner" => owner } }))
}

fn schema_absent(turn: &StateContext<'_>, state: NoSchema) -> Result<CheckResult> {
    SCHEMA.drop(&state.server(turn)?.in_database(&state.dbname), &state.name, "")
}

fn extension_present(turn: &StateContext<'_>, state: Extension) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let (schema, version) = (state.schema.as_deref(), state.ext_version.as_deref());
    let query = format!(
        "SELECT extversion, extrelocatable, nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace \
         WHERE extname = {}",
        literal(name)
    );
    let Some(current) = server.row(&query)? else {
        let clauses = clause("SCHEMA", schema, identifier) + &clause("VERSION", version, literal);
        let script = server.script([format!("CREATE EXTENSION {}{clauses}", identifier(name))]);
        return Ok(EXTENSION.change(name, script, "installed").reporting(map! { name => "Installed" }));
    };
    let schema = schema.filter(|&schema| schema != text(&current, "nspname"));
    if schema.is_some() && !is_set(&current, "extrelocatable") {
        fail!("Extension {name} is in the schema {}, and cannot be moved", text(&current, "nspname"));
    }
    let version = version.filter(|version| numbers(text(&current, "extversion")) < numbers(version));
    if schema.is_none() && version.is_none() {
        return Ok(EXTENSION.unchanged(name));
    }
    let actions = [clause("SET SCHEMA", schema, identifier), clause("UPDATE TO", version, literal)];
    let actions = actions.iter().filter(|action| !action.is_empty());
    let script = server.transaction(actions.map(|action| format!("ALTER EXTENSION {}{action}", identifier(name))));
    Ok(EXTENSION.change(name, script, "upgraded").reporting(map! { name => "Upgraded" }))
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn extension_absent(turn: &StateContext<'_>, state: NoExtension) -> Result<CheckResult> {
    EXTENSION.drop(&state.server(turn)?, &state.name, if state.cascade { " CASCADE" } else { "" })
}

fn tablespace_present(turn: &StateContext<'_>, state: Tablespace) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let current = server.row(&format!(
        "SELECT pg_get_userbyid(spcowner) AS owner, pg_tablespace_location(oid) AS location, spcoptions \
         FROM pg_tablespace WHERE spcname = {}",
        literal(name)
    ))?;
    let Some(current) = current else {
        let options =
            if state.options.is_empty() { String::new() } else { format!(" WITH {}", listed(&state.options)) };
        let owner = clause("OWNER", state.owner.as_deref(), identifier);
        return Ok(TABLESPACE.create(
            &server,
            name,
            &format!("{owner} LOCATION {}{options}", literal(&state.directory)),
        ));
    };
    if text(&current, "location") != state.directory.trim_end_matches('/') {
        fail!("Tablespace {name} is in {}, and cannot be moved", text(&current, "location"));
    }
    let (mut actions, mut updates) = (Vec::new(), Map::new());
    if let Some(owner) = state.owner.as_deref().filter(|&owner| owner != text(&current, "owner")) {
        actions.push(format!("OWNER TO {}", identifier(owner)));
        updates.insert("owner", owner);
    }
    let stored = current.get("spcoptions").and_then(Value::as_list).unwrap_or_default();
    let is_new = |(key, value): &(Value, Value)| !stored.contains(&format!("{key}={value}").into());
    let options: Map = state.options.clone().into_iter().filter(is_new).collect();
    if !options.is_empty() {
        actions.push(format!("SET {}", listed(&options)));
        updates.insert("options", options);
    }
    if actions.is_empty() {
        return Ok(TABLESPACE.unchanged(name));
    }
    let script =
        server.transaction(actions.iter().map(|action| format!("ALTER TABLESPACE {} {action}", identifier(name))));
    Ok(TABLESPACE.change(name, script, "altered").reporting(map! { name => updates }))
}

fn listed(options: &Map) -> String {
    let option =
        |(key, value): (&Value, &Value)| format!("{} = {}", identifier(&key.to_string()), literal(&value.to_string()));
    format!("({})", options.iter().map(option).collect::<Vec<_>>().join(", "))
}
