mod clone;
mod update;

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::FromArgument;
use brine_functions::{Error, Result, fail};
use brine_system::Writer;
use brine_value::Value;

use super::Progress;
use crate::git::{Kind, Repository, Revision, refspecs};
use crate::registry::register_states;
use crate::shared::programs::Operand;

register_states! {
    /// Clones a repository, and keeps it at a branch, tag or commit of its remote.
    "git.latest" => check;
}

clone_arguments! {
    struct Latest {
        /// The remote's branch, tag or commit.
        rev: Operand = Operand::fixed("HEAD"),
        /// The local branch to have at `rev`; by default, the one that is checked out.
        branch: Option<Operand>,
        /// False only fetches.
        update_head: bool = true,
        /// Whether a change of branch may discard local changes.
        force_checkout: bool = false,
        /// Whether to empty a `target` that holds something else.
        force_clone: bool = false,
        /// Whether to follow a remote branch whose history was rewritten.
        force_fetch: bool = false,
        /// Whether local commits and changes may be discarded; with `remote-changes`, only when `rev` has moved.
        force_reset: Reset = Reset::Never,
        /// Whether to update submodules.
        submodules: bool = false,
        /// Whether the clone has no work tree.
        bare: bool = false,
        /// Whether it is a bare copy of every ref.
        mirror: bool = false,
        /// The remote's name.
        remote: Operand = Operand::fixed("origin"),
        /// Whether to fetch every tag, and not only those on the branches.
        fetch_tags: bool = true,
        /// Whether to delete the tags that the remote lacks.
        sync_tags: bool = true,
        /// How many commits to clone. `rev` has to be a branch or a tag.
        depth: Option<u32>,
        /// A glob for the branches to fetch.
        refspec_branch: String = "*".into(),
        /// A glob for the tags to fetch.
        refspec_tag: String = "*".into(),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reset {
    Never,
    Always,
    OnRemoteChanges,
}

impl FromArgument for Reset {
    fn is_unset(value: &Value) -> bool {
        value.is_null()
    }

    fn from_argument(value: Value) -> Result<Self> {
        match (value.as_bool(), value.as_str()) {
            (Some(false), _) => Ok(Self::Never),
            (Some(true), _) => Ok(Self::Always),
            (_, Some("remote-changes")) => Ok(Self::OnRemoteChanges),
            _ => fail!("expected True, False or 'remote-changes'"),
        }
    }
}

/// The state's arguments, and the repository that they concern.
struct Goal {
    state: Latest,
    repository: Repository,
}

fn check(turn: &StateContext<'_>, mut state: Latest) -> Result<CheckResult> {
    state.bare |= state.mirror;
    if state.bare && &*state.rev != "HEAD" {
        fail!("'rev' is not compatible with the 'mirror' and 'bare' arguments");
    }
    let repository = state.repository(turn.context)?;
    let refs = repository.access.refs_at(&state.name)?;
    let wanted = refs.resolve(&state.rev).filter(|_| !state.bare);
    if wanted.is_none() && &*state.rev != "HEAD" {
        fail!("No revision matching '{}' exists in the remote repository", state.rev);
    }
    if state.depth.is_some() && !wanted.as_ref().is_some_and(|it| matches!(it.kind, Kind::Branch | Kind::Tag)) {
        fail!("With 'depth', 'rev' has to name a branch or a tag of the remote repository");
    }
    let exists = if state.bare { repository.is_bare() } else { repository.is_checkout() };
    let goal = Goal { state, repository };
    match wanted {
        _ if !exists => clone::check(goal, wanted),
        Some(wanted) => update::check(goal, wanted, &refs),
        None if goal.state.bare => Ok(CheckResult::needs_change(clone::BareFetch(goal))),
        None if goal.repository.head()?.is_some() => fail!("The remote repository is empty, and the local one is not"),
        None => Ok(CheckResult::unchanged(super::up_to_date(&goal.state.target))),
    }
}

impl Goal {
    /// What the local branch is to track. Following the remote's HEAD leaves that alone.
    fn upstream(&self, wanted: &Revision) -> Option<Option<String>> {
        match wanted.kind {
            Kind::Head => None,
            Kind::Branch => Some(Some(format!("{}/{}", self.state.remote, self.state.rev))),
            Kind::Tag | Kind::Commit => Some(None),
        }
    }

    /// The option for `git branch` that has the current branch track what it should, unless it does.
    fn tracking_option(&self, wanted: &Revision) -> Result<Option<String>> {
        let Some(upstream) = self.upstream(wanted) else { return Ok(None) };
        let Some(branch) = self.repository.branch()? else { return Ok(None) };
        let is_wrong = self.repository.upstream_of(&branch)? != upstream;
        Ok(is_wrong.then(|| upstream.map_or("--unset-upstream".into(), |name| format!("--set-upstream-to={name}"))))
    }

    /// The last steps, once the right commit is checked out.
    fn finish(&self, writer: &Writer, wanted: &Revision, progress: &mut Progress) -> Result<()> {
        if let Some(option) = self.tracking_option(wanted)? {
            if wanted.kind == Kind::Branch {
                self.repository.follow(writer, &self.state.remote, &self.state.rev)?;
            }
            self.repository.run(writer, ["branch", &option])?;
            progress.steps.push("The tracking branch was updated".into());
        }
        if self.state.submodules { self.repository.update_submodules(writer) } else { Ok(()) }
    }

    fn has_right_url(&self) -> Result<bool> {
        let url = self.repository.url_of(&self.state.remote)?;
        Ok(url.is_some_and(|url| self.repository.access.leads_to(&url, &self.state.name)))
    }

    fn fetch(&self, writer: &Writer) -> Result<()> {
        let Latest { remote, refspec_branch, refspec_tag, force_fetch, .. } = &self.state;
        let refspecs =
            (self.state.fetch_tags && !self.state.mirror).then(|| refspecs(remote, refspec_branch, refspec_tag));
        let fetch = self.repository.git(["fetch"]).flags([(*force_fetch, "--force")]).arg(&**remote);
        fetch.args(refspecs.into_iter().flatten()).execute(writer).map(drop).map_err(|cause| {
            let is_rewritten = cause.to_string().contains("non-fast-forward");
            Error::during(if is_rewritten { "Fetch failed, and needs 'force_fetch'" } else { "Fetch failed" }, cause)
        })
    }
}
