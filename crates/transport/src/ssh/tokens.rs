//! Fills in the `%` tokens, variables and `~` of ssh_config(5).

use std::path::PathBuf;

use nix::unistd::{Uid, User, gethostname};
use sha1::{Digest, Sha1};

use super::option_values::Parsed;
use super::options::{Proxy, SshOptions};

pub(super) fn expand(template: &str, options: &SshOptions) -> Parsed<String> {
    let mut text = String::new();
    let mut chars = template.chars();
    while let Some(c) = chars.next() {
        match c {
            '%' => text += &token(chars.next().unwrap_or_default(), options)?,
            _ => text.push(c),
        }
    }
    Ok(text)
}

/// Also fills in `~`, `~user` and `${NAME}`. What is filled in is not read again.
pub(super) fn expand_path(template: &str, options: &SshOptions) -> Parsed<PathBuf> {
    let (mut path, mut rest) = match template.strip_prefix('~') {
        Some(rest) => {
            let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (home_of(user)?.into_os_string(), rest)
        }
        None => (Default::default(), template),
    };
    while let Some((before, after)) = rest.split_once("${") {
        let (name, after) = after.split_once('}').ok_or("a } after each ${")?;
        path.push(expand(before, options)?);
        path.push(std::env::var_os(name).ok_or("only variables that are set")?);
        rest = after;
    }
    path.push(expand(rest, options)?);
    Ok(path.into())
}

fn token(letter: char, options: &SshOptions) -> Parsed<String> {
    Ok(match letter {
        '%' => "%".to_owned(),
        'C' => Sha1::digest(expand("%l%h%p%r%j", options)?).iter().map(|byte| format!("{byte:02x}")).collect(),
        'd' => home_of("")?.to_string_lossy().into_owned(),
        'h' => options.bare_host().to_owned(),
        'i' => Uid::current().to_string(),
        'j' => match &options.proxy {
            Some(Proxy::Jump(hops)) => hops.clone(),
            _ => String::new(),
        },
        'k' => options.host_key_alias.as_ref().unwrap_or(&options.alias).clone(),
        'L' => token('l', options)?.split('.').next().unwrap_or_default().to_owned(),
        'l' => gethostname().map_err(|_| "no %l, as this machine has no name")?.to_string_lossy().into_owned(),
        'n' => options.alias.clone(),
        'p' => options.port.to_string(),
        'r' => options.user.clone(),
        'u' => local_user().ok_or("no %u, as this user has no name")?,
        _ => return Err("no tokens but %C, %d, %h, %i, %j, %k, %L, %l, %n, %p, %r, %u and %%"),
    })
}

fn home_of(user: &str) -> Parsed<PathBuf> {
    if user.is_empty() {
        return std::env::home_dir().ok_or("no ~ or %d, as there is no home folder");
    }
    User::from_name(user).ok().flatten().map(|user| user.dir).ok_or("a user after ~ that this machine knows")
}

pub(super) fn local_user() -> Option<String> {
    User::from_uid(Uid::current()).ok().flatten().map(|user| user.name).or_else(|| std::env::var("USER").ok())
}
