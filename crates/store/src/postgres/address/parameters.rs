//! Collects libpq's connection parameters from a URL or `name=value` pairs, a service file and the environment.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use brine_value::suggest::did_you_mean;

/// These are libpq's parameters, each with the variable that supplies it, if one does.
const PARAMETERS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("replication", ""),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl", ""),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslkeylogfile", ""),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslpassword", ""),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
    // These change nothing: brine speaks UTF-8 and protocol 3.0, lacks GSSAPI, and can write to only one server.
    ("client_encoding", ""),
    ("gssdelegation", ""),
    ("gsslib", ""),
    ("krbsrvname", ""),
    ("load_balance_hosts", ""),
    ("max_protocol_version", ""),
    ("sslcompression", ""),
];

/// No message shows a value that may be a piece of a badly quoted password.
#[derive(Default)]
pub struct Parameters(HashMap<&'static str, String>);

type Pairs = Vec<(String, String)>;

impl Parameters {
    /// What `text` leaves out comes from its service, and then from the environment.
    pub fn read(text: &str) -> Result<Self, String> {
        let pairs = match text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://")) {
            Some(rest) => url_pairs(rest)?,
            None => keyword_pairs(text).ok_or("expected a URL such as postgres://USER@HOST/DATABASE")?,
        };
        let mut parameters = Self::default();
        for (name, value) in pairs {
            parameters.0.insert(known(&name)?, value);
        }
        let service = parameters.0.get("service").cloned().or_else(|| env::var("PGSERVICE").ok());
        if let Some(service) = service.filter(|service| !service.is_empty()) {
            for (name, value) in service_pairs(&service)? {
                let name = known(&name).map_err(|problem| format!("in the service '{service}', {problem}"))?;
                parameters.0.entry(name).or_insert(value);
            }
        }
        for &(name, variable) in PARAMETERS.iter().filter(|(_, variable)| !variable.is_empty()) {
            if let Ok(value) = env::var(variable) {
                parameters.0.entry(name).or_insert(value);
            }
        }
        Ok(parameters)
    }

    /// An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or_else(Vec::new, |list| list.split(',').map(str::trim).collect())
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.get(name) else { return Ok(None) };
        choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|&(_, it)| Some(it)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            format!("{name} is {value:?}, and brine takes only {}", words.join(", "))
        })
    }

    /// Returns `None` for zero or less, which asks for the default.
    pub fn positive(&self, name: &str) -> Result<Option<u32>, String> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let number: i32 = value.trim().parse().map_err(|_| format!("{name} is {value:?}, and not a whole number"))?;
        Ok(u32::try_from(number).ok().filter(|&number| number > 0))
    }
}

fn known(name: &str) -> Result<&'static str, String> {
    let names = || PARAMETERS.iter().map(|&(name, _)| name);
    let unknown = || format!("a parameter is not one of libpq's{}", did_you_mean(name, names()));
    names().find(|&known| known == name).ok_or_else(unknown)
}

/// Reads what follows the scheme.
fn url_pairs(rest: &str) -> Result<Pairs, String> {
    let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = location.split_once('/').unwrap_or((location, ""));
    let query = query.split_terminator('&').map(|pair| pair.split_once('=').filter(|(name, _)| !name.contains('@')));
    // Otherwise a piece of a password would be taken for a port or a database, and be shown as one.
    let Some(query) = query.collect::<Option<Vec<_>>>().filter(|_| !database.contains('@')) else {
        return Err("in a name or a password, write '/' as %2F, '?' as %3F, '&' as %26 and '@' as %40".into());
    };
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    let decode = |text| match percent_encoding::percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err("a percent sign in the URL does not stand for text".to_owned()),
    };
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty()).chain(query);
    given.map(|(name, value)| Ok((decode(name)?, decode(value)?))).collect()
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

/// Reads `host=db password='a \' b'`.
fn keyword_pairs(text: &str) -> Option<Pairs> {
    let (mut pairs, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=').map(|(name, after)| (name.trim_end(), after.trim_start()))?;
        if !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            return None;
        }
        let quoted = after.strip_prefix('\'');
        let (mut characters, mut value) = (quoted.unwrap_or(after).chars(), String::new());
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if quoted.is_some() => break,
                Some(other) if quoted.is_some() || !other.is_whitespace() => value.push(other),
                None if quoted.is_some() => return None,
                _ => break,
            }
        }
        pairs.push((name.to_owned(), value));
        rest = characters.as_str().trim_start();
    }
    (!pairs.is_empty()).then_some(pairs)
}

/// Reads the section `[service]` of the first service file that has it.
fn service_pairs(service: &str) -> Result<Pairs, String> {
    let own =
        env::var_os("PGSERVICEFILE").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".pg_service.conf")));
    let folders = env::var_os("PGSYSCONFDIR")
        .map_or_else(|| vec!["/etc/postgresql-common".into(), "/etc/sysconfig/pgsql".into()], |folder| vec![folder]);
    let heading = format!("[{service}]");
    for file in own.into_iter().chain(folders.into_iter().map(|folder| PathBuf::from(folder).join("pg_service.conf"))) {
        let text = fs::read_to_string(&file).unwrap_or_default();
        let mut lines =
            text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        if lines.any(|(line, _)| line == heading) {
            let pair = |(line, number): (&str, usize)| match line.split_once('=') {
                Some((name, value)) => Ok((name.trim_end().to_owned(), value.to_owned())),
                None => Err(format!("{}:{number}: expected name=value", file.display())),
            };
            return lines.take_while(|(line, _)| !line.starts_with('[')).map(pair).collect();
        }
    }
    Err(format!("no service file defines the service {service:?}"))
}
