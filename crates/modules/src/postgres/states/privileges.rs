use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::FromArgument;
use brine_functions::{Result, fail};
use brine_value::{Value, map};

use crate::postgres::{Server, identifier, is_set, literal, text};
use crate::registry::register_states;
use crate::shared::arguments::CommaList;
use crate::shared::change::Change;

register_states! {
    /// Grants privileges, or membership of a group.
    "postgres_privileges.present" => present;
    /// Revokes privileges, or membership of a group.
    "postgres_privileges.absent" => absent;
}

server_arguments! {
    struct Privileges {
        /// The role.
        name: String,
        /// The object. `ALL` is every table, sequence or function in the schema. A function is `name(types)`.
        object_name: String,
        /// `table`, `sequence`, `function`, `schema`, `database`, `tablespace`, `language` or `group`.
        object_type: ObjectType,
        /// Such as `SELECT`, or `ALL`. A group takes none.
        privileges: CommaList<String>,
        /// Whether the role may grant them to others.
        grant_option: bool = false,
        /// The schema of a table, sequence or function.
        prepend: String = "public".into(),
    }
}

/// `None` for a group.
struct ObjectType(Option<&'static Class>);

struct Class {
    keyword: &'static str,
    /// Its letter for `acldefault`, which gives the privileges of an object that has no access list yet.
    code: char,
    /// What `ALL` stands for.
    privileges: &'static str,
    is_in_schema: bool,
    /// A query for each object's name, schema, owner and access list.
    objects: &'static str,
}

const CLASSES: [Class; 7] = [
    Class {
        keyword: "TABLE",
        code: 'r',
        privileges: "SELECT INSERT UPDATE DELETE TRUNCATE REFERENCES TRIGGER",
        is_in_schema: true,
        objects: "SELECT relname, relnamespace, relowner, relacl FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f')",
    },
    Class {
        keyword: "SEQUENCE",
        code: 's',
        privileges: "USAGE SELECT UPDATE",
        is_in_schema: true,
        objects: "SELECT relname, relnamespace, relowner, relacl FROM pg_class WHERE relkind = 'S'",
    },
    Class {
        keyword: "FUNCTION",
        code: 'f',
        privileges: "EXECUTE",
        is_in_schema: true,
        objects: "SELECT proname || '(' || replace(oidvectortypes(proargtypes), ', ', ',') || ')', pronamespace, \
                  proowner, proacl FROM pg_proc WHERE prokind <> 'p'",
    },
    Class {
        keyword: "SCHEMA",
        code: 'n',
        privileges: "CREATE USAGE",
        is_in_schema: false,
        objects: "SELECT nspname, 0, nspowner, nspacl FROM pg_namespace",
    },
    Class {
        keyword: "DATABASE",
        code: 'd',
        privileges: "CREATE CONNECT TEMPORARY",
        is_in_schema: false,
        objects: "SELECT datname, 0, datdba, datacl FROM pg_database",
    },
    Class {
        keyword: "TABLESPACE",
        code: 't',
        privileges: "CREATE",
        is_in_schema: false,
        objects: "SELECT spcname, 0, spcowner, spcacl FROM pg_tablespace",
    },
    Class {
        keyword: "LANGUAGE",
        code: 'l',
        privileges: "USAGE",
        is_in_schema: false,
        objects: "SELECT lanname, 0, lanowner, lanacl FROM pg_language",
    },
];

impl FromArgument for ObjectType {
    fn from_argument(value: Value) -> Result<Self> {
        let name = String::from_argument(value)?;
        match CLASSES.iter().find(|class| name.eq_ignore_ascii_case(class.keyword)) {
            None if !name.eq_ignore_ascii_case("group") => fail!("'{name}' is not a kind of object"),
            class => Ok(Self(class)),
        }
    }
}

/// What a state concerns, and how much of it the role has.
struct Standing {
    /// As `GRANT` and `REVOKE` word it.
    subject: String,
    has_all: bool,
    has_any: bool,
}

impl Privileges {
    /// `PUBLIC` stands for every role, however it is spelled.
    fn role(&self) -> &str {
        if self.name.eq_ignore_ascii_case("public") { "public" } else { &self.name }
    }

    fn standing(&self, server: &Server) -> Result<Standing> {
        match self.object_type.0 {
            Some(class) => self.standing_on(class, server),
            None if self.privileges.0.is_empty() => self.membership(server),
            None => fail!("a group takes no 'privileges'"),
        }
    }

    fn membership(&self, server: &Server) -> Result<Standing> {
        let grants = server.rows(&format!(
            "SELECT admin_option FROM pg_auth_members WHERE pg_get_userbyid(roleid) = {} AND pg_get_userbyid(member) = {}",
            literal(&self.object_name),
            literal(&self.name)
        ))?;
        let has_all = grants.iter().any(|grant| !self.grant_option || is_set(grant, "admin_option"));
        Ok(Standing { subject: identifier(&self.object_name), has_all, has_any: !grants.is_empty() })
    }

    fn wanted(&self, class: &Class) -> Result<Vec<&'static str>> {
        let mut wanted = Vec::new();
        for given in &self.privileges.0 {
            let word = given.to_uppercase();
            let is_meant = |known: &&str| word == "ALL" || word == *known || (word == "TEMP" && *known == "TEMPORARY");
            let meant: Vec<_> = class.privileges.split(' ').filter(is_meant).collect();
            if meant.is_empty() {
                fail!("'{given}' is not a privilege on a {}", class.keyword.to_lowercase());
            }
            wanted.extend(meant);
        }
        if wanted.is_empty() { fail!("the argument 'privileges' is missing") } else { Ok(wanted) }
    }

    fn standing_on(&self, class: &Class, server: &Server) -> Result<Standing> {
        let wanted = self.wanted(class)?;
        let is_every = class.is_in_schema && self.object_name.eq_ignore_ascii_case("ALL");
        let mut conditions = Vec::new();
        if !is_every {
            conditions.push(format!("name = {}", literal(&self.object_name)));
        }
        if class.is_in_schema {
            conditions
                .push(format!("schema = (SELECT oid FROM pg_namespace WHERE nspname = {})", literal(&self.prepend)));
        }
        let objects = server.rows(&format!(
            "SELECT pg_get_userbyid(owner) = {role} AS is_own, ARRAY(SELECT row_to_json(a) \
             FROM aclexplode(coalesce(acl, acldefault('{code}', owner))) a \
             WHERE CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END = {role}) AS grants \
             FROM ({}) AS o (name, schema, owner, acl) WHERE {}",
            class.objects,
            conditions.join(" AND "),
            code = class.code,
            role = literal(self.role()),
        ))?;
        let holds = |object: &Value, privilege: &str| {
            let suffices = |grant: &Value| {
                text(grant, "privilege_type") == privilege
                    && (!self.grant_option || is_set(grant, "is_grantable") || is_set(object, "is_own"))
            };
            object.get("grants").and_then(Value::as_list).unwrap_or_default().iter().any(suffices)
        };
        let mut held = objects.iter().flat_map(|object| wanted.iter().map(move |privilege| holds(object, privilege)));
        let has_all = (is_every || !objects.is_empty()) && held.clone().all(|is_held| is_held);
        let subject = format!("{} ON {}", wanted.join(", "), self.object(class, is_every));
        Ok(Standing { subject, has_all, has_any: held.any(|is_held| is_held) })
    }

    fn object(&self, Class { keyword, is_in_schema, .. }: &Class, is_every: bool) -> String {
        let schema = identifier(&self.prepend);
        let signature = self.object_name.strip_suffix(')').and_then(|call| call.split_once('('));
        let is_plain = |types: &str| types.chars().all(|it| it.is_alphanumeric() || " ,_.[]".contains(it));
        match signature.filter(|(_, types)| *keyword == "FUNCTION" && is_plain(types)) {
            _ if is_every => format!("ALL {keyword}S IN SCHEMA {schema}"),
            Some((name, types)) => format!("{keyword} {schema}.{}({types})", identifier(name)),
            None if *is_in_schema => format!("{keyword} {schema}.{}", identifier(&self.object_name)),
            None => format!("{keyword} {}", identifier(&self.object_name)),
        }
    }
}

fn present(turn: &StateContext<'_>, state: Privileges) -> Result<CheckResult> {
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let Standing { subject, has_all: false, .. } = state.standing(&server)? else {
        return Ok(CheckResult::unchanged("The requested privileges are already set"));
    };
    let option = match state.object_type.0 {
        _ if !state.grant_option => "",
        Some(_) => " WITH GRANT OPTION",
        None => " WITH ADMIN OPTION",
    };
    let script = server.script([format!("GRANT {subject} TO {}{option}", identifier(state.role()))]);
    Ok(Change::new(script, subject, &format!("granted to {name}")).reporting(map! { name => "Present" }))
}

fn absent(turn: &StateContext<'_>, state: Privileges) -> Result<CheckResult> {
    if state.grant_option {
        fail!("'grant_option' is only for granting");
    }
    let (server, name) = (state.server(turn)?, state.name.as_str());
    let Standing { subject, has_any: true, .. } = state.standing(&server)? else {
        return Ok(CheckResult::unchanged("The requested privileges are not set"));
    };
    let script = server.script([format!("REVOKE {subject} FROM {}", identifier(state.role()))]);
    Ok(Change::new(script, subject, &format!("revoked from {name}")).reporting(map! { name => "Absent" }))
}
