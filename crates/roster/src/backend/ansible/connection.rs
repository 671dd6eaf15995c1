//! Turns Ansible's connection and `become` variables into roster keys.

use brine_value::Value;

use super::ssh_arguments::SshArguments;
use super::variables::{PRIORITY, Variables};
use crate::entry::Field;
use crate::{Error, Place, is_verbatim_key, keys};

/// These are the names of one setting. As in Ansible, the last that is set wins, at whatever level each is set.
type Names = &'static [&'static str];

const DIRECT: [(&str, Names); 9] = [
    ("host", &["ansible_host", "ansible_ssh_host"]),
    ("port", &["ansible_port", "ansible_ssh_port"]),
    ("user", &["ansible_user", "ansible_ssh_user"]),
    ("passwd", &["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"]),
    ("priv", &["ansible_private_key_file", "ansible_ssh_private_key_file"]),
    ("priv_passwd", &["ansible_private_key_passphrase", "ansible_ssh_private_key_passphrase"]),
    ("timeout", &["ansible_timeout", "ansible_ssh_timeout"]),
    ("sudo_user", &["ansible_become_user", "ansible_sudo_user"]),
    ("sudo_passwd", &["ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"]),
];
const CONNECTION: Names = &["ansible_connection"];
const BECOME: Names = &["ansible_sudo", "ansible_become"];
const BECOME_METHOD: Names = &["ansible_become_method"];
const BECOME_PROGRAM: Names = &["ansible_become_exe", "ansible_sudo_exe"];
const BECOME_FLAGS: Names = &["ansible_become_flags", "ansible_sudo_flags"];
const HOST_KEY_CHECKING: Names = &["ansible_host_key_checking", "ansible_ssh_host_key_checking"];
const KEY_TEXT: Names = &["ansible_private_key", "ansible_ssh_private_key"];
const PKCS11_PROVIDER: Names = &["ansible_ssh_pkcs11_provider"];
const SSH_PROGRAM: Names = &["ansible_ssh_executable"];
/// Ansible gives all three to `ssh`, in this order.
const SSH_ARGUMENTS: Names = &["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"];

/// Tells whether a variable's value has to stay as it was typed, even if it looks like a number.
pub(super) fn is_verbatim(variable: &str) -> bool {
    DIRECT.iter().any(|(key, names)| names.contains(&variable) && is_verbatim_key(key))
}

fn is_minion_option(variable: &str) -> bool {
    let is_password = variable.starts_with("ansible_") && variable.contains("_pass");
    let others = [CONNECTION, BECOME, BECOME_METHOD, BECOME_PROGRAM, BECOME_FLAGS, HOST_KEY_CHECKING, KEY_TEXT];
    let mut used = DIRECT.map(|(_, names)| names).into_iter().chain(others).chain([SSH_ARGUMENTS, &[PRIORITY]]);
    !is_password && !used.any(|names| names.contains(&variable))
}

/// Fails by name for a setting that brine cannot honour. The variables that are no settings become `minion_opts`.
pub(super) fn roster_fields(variables: &Variables, place: &Place) -> Result<Vec<Field>, Error> {
    let mut fields = Vec::new();
    let is_local = match variables.get(CONNECTION)? {
        None => false,
        Some(field) => match plugin(&field.value).as_str() {
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" => false,
            "local" => true,
            other => return Err(variables.error(&field, &format!("brine has ssh and local, and no '{other}'"))),
        },
    };
    let sudo = sudo(variables)?;
    let is_sudo_off = sudo.as_ref().is_some_and(|field| !field.value.is_truthy());
    for (key, names) in DIRECT {
        // An encrypted password that nothing would use does not need the vault.
        let is_used = if matches!(key, "sudo_user" | "sudo_passwd") { !is_sudo_off } else { !is_local };
        if is_used && let Some(field) = variables.get(names)? {
            fields.push(Field { key: key.into(), ..field });
        }
    }
    fields.extend(sudo);
    if is_local {
        fields.push(Field::new("transport", "local", place));
    } else {
        add_ssh_settings(variables, place, &mut fields)?;
    }
    fields.push(Field::new("minion_opts", variables.unencrypted(is_minion_option), place));
    Ok(fields)
}

fn plugin(value: &Value) -> String {
    let name = value.to_string();
    name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.").escape_debug().to_string()
}

fn flag(variables: &Variables, names: Names) -> Result<Option<Field>, Error> {
    let Some(field) = variables.get(names)? else { return Ok(None) };
    match field.value.to_string().trim().to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" => Ok(Some(Field { value: true.into(), ..field })),
        "false" | "f" | "no" | "n" | "off" | "0" => Ok(Some(Field { value: false.into(), ..field })),
        _ => Err(variables.error(&field, "expected true or false")),
    }
}

/// Fails if the setting has a value that `is_usual` does not accept.
fn refuse_unusual(variables: &Variables, names: Names, is_usual: fn(&str) -> bool, problem: &str) -> Result<(), Error> {
    match variables.get(names)? {
        Some(field) if !is_usual(&plugin(&field.value)) => Err(variables.error(&field, problem)),
        _ => Ok(()),
    }
}

/// Returns the field `sudo`, if the variables decide it.
fn sudo(variables: &Variables) -> Result<Option<Field>, Error> {
    let only_sudo = "brine becomes another user only through sudo";
    if let Some(su) = flag(variables, &["ansible_su"])?.filter(|field| field.value.is_truthy()) {
        return Err(variables.error(&su, only_sudo));
    }
    // As in Salt, this password turns sudo on by itself.
    let by_password = || Ok(variables.get(&["ansible_sudo_pass"])?.filter(|field| field.value.is_truthy()));
    let Some(field) = flag(variables, BECOME)?.map_or_else(by_password, |field| Ok(Some(field)))? else {
        return Ok(None);
    };
    if field.value.is_truthy() {
        refuse_unusual(variables, BECOME_METHOD, |method| method == "sudo", only_sudo)?;
        refuse_unusual(variables, BECOME_PROGRAM, |path| path.rsplit('/').next() == Some("sudo"), only_sudo)?;
        let are_usual = |flags: &str| flags.split_whitespace().all(|flag| ["-H", "-S", "-n"].contains(&flag));
        refuse_unusual(variables, BECOME_FLAGS, are_usual, "brine cannot give sudo other flags than -H, -S and -n")?;
    }
    Ok(Some(Field::new("sudo", field.value.is_truthy(), &field.place)))
}

fn add_ssh_settings(variables: &Variables, place: &Place, fields: &mut Vec<Field>) -> Result<(), Error> {
    let is_ssh = |path: &str| path.rsplit('/').next() == Some("ssh");
    refuse_unusual(variables, SSH_PROGRAM, is_ssh, "brine cannot log in through another program; use ProxyCommand")?;
    refuse_unusual(variables, KEY_TEXT, str::is_empty, "brine needs the key in a file; use ansible_private_key_file")?;
    let mut arguments = SshArguments::default();
    for name in SSH_ARGUMENTS {
        if let Some(field) = variables.get(&[name])? {
            let read = keys::text(&field.value).and_then(|text| arguments.read(&text));
            read.map_err(|problem| variables.error(&field, &problem))?;
        }
    }
    if flag(variables, HOST_KEY_CHECKING)?.is_some_and(|field| !field.value.is_truthy()) {
        arguments.options.push("StrictHostKeyChecking=no".into());
    }
    if let Some(provider) = variables.get(PKCS11_PROVIDER)?.filter(|field| field.value.is_truthy()) {
        arguments.options.push(format!("PKCS11Provider={}", provider.value));
    }
    for (key, value) in arguments.keys {
        if fields.iter().all(|field| field.key != key) {
            fields.push(Field::new(key, value, place));
        }
    }
    if !arguments.options.is_empty() {
        let options = arguments.options.into_iter().map(Value::from).collect();
        fields.push(Field::new("ssh_options", Value::List(options), place));
    }
    Ok(())
}
