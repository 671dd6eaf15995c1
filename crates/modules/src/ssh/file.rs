//! A key file, which root often edits inside a folder that a user controls.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_functions::{Result, fail};
use brine_system::Writer;
use brine_system::accounts::User;
use brine_system::fs::{self, Mode, Permissions};
use brine_system::process::{Command, which};

use crate::shared::effect::Effect;
use crate::shared::settings;
use crate::shared::text::unescape;

pub struct KeyFile {
    pub path: PathBuf,
    pub text: String,
    owner: Option<User>,
}

impl KeyFile {
    /// `config` is relative to the user's home. In it `%h` is that home, and `%u` the user's name.
    pub fn open(owner: Option<User>, config: &str) -> Result<Self> {
        let path = match &owner {
            Some(user) => user.home.join(expand(config, user)?),
            None if Path::new(config).is_absolute() => config.into(),
            None => fail!("without a 'user', 'config' has to be an absolute path"),
        };
        refuse_planted_links(&path)?;
        Ok(Self { text: settings::read(&path)?, path, owner })
    }
}

impl Effect for KeyFile {
    fn perform(self, writer: &Writer) -> Result<()> {
        if fs::stat(&self.path)?.is_some() {
            return writer.write(&self.path, &unescape(&self.text), Permissions::default());
        }
        if let Some(user) = self.owner.as_ref().filter(|user| self.path.starts_with(&user.home) && !user.home.is_dir())
        {
            fail!("{} has no home folder {}", user.name, user.home.display());
        }
        let (uid, gid) = self.owner.as_ref().map(|user| (user.uid, user.gid)).unzip();
        // Every user's `ssh` has to be able to read the machine's own files.
        let [folder_mode, mode] = if self.owner.is_some() { [0o700, 0o600] } else { [0o755, 0o644] }.map(Mode::new);
        let folder = fs::parent(&self.path);
        writer.make_folders(fs::parent(folder), Permissions::default())?;
        writer.make_folders(folder, Permissions { uid, gid, mode: Some(folder_mode) })?;
        writer.write(&self.path, &unescape(&self.text), Permissions { uid, gid, mode: Some(mode) })?;
        // Under SELinux, sshd cannot read a file with the wrong label.
        which("restorecon")
            .map_or(Ok(()), |program| Command::new(program).args([folder, &self.path]).run(writer).map(drop))
    }
}

fn expand(config: &str, user: &User) -> Result<String> {
    let (mut path, mut chars) = (String::new(), config.chars());
    while let Some(c) = chars.next() {
        match (c == '%').then(|| chars.next()) {
            None => path.push(c),
            Some(Some('%')) => path.push('%'),
            Some(Some('u')) => path += &user.name,
            Some(Some('h')) => path += &user.home.to_string_lossy(),
            Some(_) => fail!("in '{config}', a % has to be followed by u, h or %"),
        }
    }
    Ok(path)
}

/// A user's own link may lead only to that user's files, or root could be made to edit anyone's.
fn refuse_planted_links(path: &Path) -> Result<()> {
    for step in path.ancestors() {
        if let Some(link) = fs::lstat(step)?.filter(|found| found.is_symlink() && found.uid() != 0)
            && fs::stat(step)?.is_none_or(|target| target.uid() != link.uid())
        {
            fail!("the link {} leads to something that its owner does not own", step.display());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use brine_system::accounts::Account;

    #[test]
    fn tokens_are_those_of_sshd() {
        let user = User::parse("ann:x:1:1::/home/ann:/bin/sh").unwrap();
        assert_eq!(expand("%h/%%/%u", &user).unwrap(), "/home/ann/%/ann");
        assert!(expand("%x", &user).is_err() && expand("50%", &user).is_err());
    }
}
