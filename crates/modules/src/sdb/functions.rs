use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Args, Context, Error, Plugin, Result, arguments, fail, render};
use brine_system::fs;
use brine_value::merge::{self, Lists};
use brine_value::{Map, Value, lookup, yaml};

use crate::registry::register_functions;

register_functions! {
    /// The value at `sdb://PROFILE/KEY`. The profile is in the options or the pillar, and a `driver` other than `env` or `yaml` runs in Python.
    "sdb.get" => get, Reads, NeedsPillar;
}

arguments! {
    struct Get {
        /// The address. Anything else is returned as it is.
        uri: Value,
        /// Whether what is no address is an error instead.
        strict: bool = false,
    }
}

fn get(context: &Context, Get { uri, strict }: Get) -> Result<Value> {
    let address = uri.as_str().and_then(|uri| uri.strip_prefix("sdb://")?.split_once('/'));
    let Some((name, key)) = address.filter(|(_, key)| !key.is_empty()) else {
        if strict {
            fail!("'{uri}' is not an address of the form sdb://PROFILE/KEY");
        }
        return Ok(uri);
    };
    // Salt gives the address back, which then ends up as someone's password.
    let Some(profile) = context.opts.get(name).or(context.pillar.get(name)) else {
        fail!("neither the options nor the pillar have the sdb profile '{name}'");
    };
    let found = match profile.get("driver").and_then(Value::as_str) {
        Some("env") => Ok(std::env::var(key).ok().into()),
        Some("yaml") => from_files(context, profile, key),
        Some(driver) => {
            let args = Args::positional([key]).with("profile", profile.clone());
            let lack = || Error::new(format!("the driver '{driver}' {}", context.lacks("")));
            context.plugin(Plugin::Sdb, &format!("{driver}.get"), args).and_then(|found| found.ok_or_else(lack))
        }
        None => Err(Error::new("it names no 'driver'")),
    };
    found.map_err(|cause| Error::during(format_args!("the sdb profile '{name}'"), cause))
}

fn from_files(context: &Context, profile: &Value, key: &str) -> Result<Value> {
    if profile.get("merge").is_some() {
        fail!("'merge' is not supported; the files are merged recursively");
    }
    let Some(files) = profile.get("files") else { fail!("it names no 'files'") };
    let mut merged = Map::new();
    for path in OneOrMany::<String>::from_argument(files.clone())?.0 {
        let Some(content) = fs::read(path.as_ref())? else { fail!("{path} does not exist") };
        match yaml::load(&String::from_utf8_lossy(&content)).map_err(|cause| Error::during(&path, cause))? {
            Value::Map(data) => merge::recursive(&mut merged, data, Lists::append_if(false)),
            Value::Null => {}
            _ => fail!("{path} does not hold a mapping"),
        }
    }
    let found = lookup::find(&merged, key, lookup::DELIMITER).cloned().unwrap_or(Value::Null);
    let is_encrypted = profile.get("gpg").is_some_and(Value::is_truthy);
    if is_encrypted { render::decrypt_within(context.keyring.as_deref(), found) } else { Ok(found) }
}
