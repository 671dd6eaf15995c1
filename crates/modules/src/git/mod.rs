//! A git repository on this machine, and the way to its remote.

mod functions;
mod remote;
mod states;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use brine_functions::Result;
use brine_system::Writer;
use brine_system::accounts::User;
use brine_system::process::Command;

pub use remote::{Access, Kind, Refs, Revision, redacted};

pub fn command(user: Option<&User>) -> Command {
    Command::new("git").user(user.cloned()).env("GIT_TERMINAL_PROMPT", "0")
}

/// A repository, or the place for one.
pub struct Repository {
    pub path: PathBuf,
    pub access: Access,
}

impl Repository {
    pub fn new(path: &Path, access: Access) -> Self {
        Self { path: path.to_owned(), access }
    }

    /// Whether this is the top of a checkout. In a linked work tree, `.git` is a file.
    pub fn is_checkout(&self) -> bool {
        self.path.join(".git").exists()
    }

    pub fn is_bare(&self) -> bool {
        self.path.join("refs").is_dir() && self.path.join("HEAD").is_file()
    }

    pub fn git<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        self.access.command().cwd(&self.path).args(args)
    }

    pub fn run<'a>(&self, writer: &Writer, args: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.git(args).execute(writer).map(drop)
    }

    /// For the commands that say "there is none" by status 1.
    fn find<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<Option<String>> {
        Ok(Some(self.git(args).read_accepting(&self.access.reader, &[1])?).filter(|found| !found.is_empty()))
    }

    /// The commit that `rev` names, if it is here.
    pub fn commit(&self, rev: &str) -> Result<Option<String>> {
        self.find(["rev-parse", "--quiet", "--verify", &format!("{rev}^{{commit}}")])
    }

    pub fn head(&self) -> Result<Option<String>> {
        self.commit("HEAD")
    }

    /// `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let head = self.find(["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(head.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub fn tip_of(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&format!("refs/heads/{branch}"))
    }

    /// What `branch` tracks, as `remote/branch`.
    pub fn upstream_of(&self, branch: &str) -> Result<Option<String>> {
        self.find(["for-each-ref", "--format=%(upstream:short)", &format!("refs/heads/{branch}")])
    }

    pub fn tags(&self) -> Result<BTreeSet<String>> {
        let listed = self.git(["for-each-ref", "--format=%(refname)", "refs/tags"]).read(&self.access.reader)?;
        Ok(listed.lines().filter_map(|name| name.strip_prefix("refs/tags/")).map(str::to_owned).collect())
    }

    pub fn url_of(&self, remote: &str) -> Result<Option<String>> {
        self.find(["config", "--get", &format!("remote.{remote}.url")])
    }

    pub fn set_url(&self, writer: &Writer, remote: &str, url: &str) -> Result<()> {
        self.run(writer, ["remote", if self.url_of(remote)?.is_some() { "set-url" } else { "add" }, remote, url])
    }

    /// Has `remote` cover `branch`, which a shallow clone's does not, so that a local branch can track it.
    pub fn follow(&self, writer: &Writer, remote: &str, branch: &str) -> Result<()> {
        let refspecs = self.find(["config", "--get-all", &format!("remote.{remote}.fetch")])?.unwrap_or_default();
        if ["*", branch].iter().any(|name| refspecs.contains(&format!("refs/heads/{name}:"))) {
            return Ok(());
        }
        self.run(writer, ["remote", "set-branches", "--add", remote, branch])
    }

    /// Whether tracked files differ from HEAD. The index is left as it is.
    pub fn is_dirty(&self) -> Result<bool> {
        let status = self.git(["status", "--porcelain", "--untracked-files=no"]).env("GIT_OPTIONAL_LOCKS", "0");
        Ok(!status.read(&self.access.reader)?.is_empty())
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.git(["merge-base", "--is-ancestor", older, newer]).query(&self.access.reader)?.status.is_success())
    }

    pub fn has_stale_submodules(&self) -> Result<bool> {
        Ok(self
            .git(["submodule", "status", "--recursive"])
            .read(&self.access.reader)?
            .lines()
            .any(|line| !line.starts_with(' ')))
    }

    pub fn update_submodules(&self, writer: &Writer) -> Result<()> {
        self.run(writer, ["submodule", "update", "--init", "--recursive"])
    }

    pub fn clone_from<'a>(&self, writer: &Writer, url: &str, options: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.access
            .command()
            .args(["clone", "--quiet"])
            .args(options)
            .args(["--", url])
            .arg(&self.path)
            .execute(writer)
            .map(drop)
    }
}

/// The refspecs for the branches and tags that match these patterns.
pub fn refspecs(remote: &str, branches: &str, tags: &str) -> [String; 2] {
    [format!("refs/heads/{branches}:refs/remotes/{remote}/{branches}"), format!("+refs/tags/{tags}:refs/tags/{tags}")]
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
