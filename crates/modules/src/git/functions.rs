use brine_functions::{Context, Result, arguments};
use brine_value::Map;

use crate::git::{Access, Repository};
use crate::handles::Reads;
use crate::registry::register_functions;
use crate::shared::arguments::AbsolutePath;
use crate::shared::programs::Operand;

register_functions! {
    /// The commit that a revision names.
    "git.revision" => revision, Bare;
    /// The branch that is checked out, or `HEAD` if there is none.
    "git.current_branch" => current_branch, Bare;
    /// The nearest tag, as `git describe` words it.
    "git.describe" => describe, Bare;
    /// The commit for each ref of a remote repository.
    "git.remote_refs" => remote_refs, Bare;
}

arguments! {
    struct Revision {
        /// The repository's folder.
        cwd: AbsolutePath,
        /// The revision; by default, `HEAD`.
        rev: Operand = Operand::fixed("HEAD"),
        /// Whether to abbreviate the commit.
        short: bool = false,
        /// Who runs git.
        user: Option<String>,
    }

    struct CurrentBranch {
        /// The repository's folder.
        cwd: AbsolutePath,
        /// Who runs git.
        user: Option<String>,
    }

    struct Describe {
        /// The repository's folder.
        cwd: AbsolutePath,
        /// The revision; by default, `HEAD`.
        rev: Operand = Operand::fixed("HEAD"),
        /// Who runs git.
        user: Option<String>,
    }

    struct RemoteRefs {
        /// The repository's address.
        url: Operand,
        /// Whether to keep to branches.
        heads: bool = false,
        /// Whether to keep to tags.
        tags: bool = false,
        /// Who runs git.
        user: Option<String>,
    }
}

fn open(context: &Context, folder: &AbsolutePath, user: Option<&str>) -> Result<Repository> {
    Ok(Repository::new(folder, Access::new(context, user)?))
}

fn revision(context: &Context, Revision { cwd, rev, short, user }: Revision) -> Result<String> {
    open(context, &cwd, user.as_deref())?
        .git(["rev-parse"])
        .flags([(short, "--short")])
        .arg(&*rev)
        .read(&context.reader())
}

fn current_branch(context: &Context, CurrentBranch { cwd, user }: CurrentBranch) -> Result<String> {
    Ok(open(context, &cwd, user.as_deref())?.branch()?.unwrap_or_else(|| "HEAD".into()))
}

fn describe(context: &Context, Describe { cwd, rev, user }: Describe) -> Result<String> {
    open(context, &cwd, user.as_deref())?.git(["describe", "--always", &rev]).read(&context.reader())
}

fn remote_refs(context: &Context, RemoteRefs { url, heads, tags, user }: RemoteRefs) -> Result<Map> {
    let is_wanted = |name: &str| {
        !(heads || tags) || (heads && name.starts_with("refs/heads/")) || (tags && name.starts_with("refs/tags/"))
    };
    let refs = Access::new(context, user.as_deref())?.refs_at(&url)?;
    Ok(refs.0.into_iter().filter(|(name, _)| is_wanted(name)).collect())
}
