//! Finds the hosts that a target means. The roster matches ids, and [`crate::matching`] grains and pillar.

use std::sync::Arc;

use brine_functions::arguments::FromArgument;
use brine_functions::target::{self, Matcher};
use brine_functions::{Error, Fault};
use brine_roster::{Backend, Host, Selection};
use brine_site::sources::Sources;
use brine_value::{Map, Value, map};
use tokio::sync::watch;

use crate::blocking::on_own_thread;
use crate::{Interrupt, JobOptions, Master};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Glob,
    Pcre,
    List,
    Nodegroup,
    Grain,
    GrainPcre,
    Pillar,
    Compound,
}

impl TargetKind {
    /// Salt's `tgt_type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Glob => "glob",
            Self::Pcre => "pcre",
            Self::List => "list",
            Self::Nodegroup => "nodegroup",
            Self::Grain => "grain",
            Self::GrainPcre => "grain_pcre",
            Self::Pillar => "pillar",
            Self::Compound => "compound",
        }
    }
}

impl FromArgument for TargetKind {
    fn from_argument(value: Value) -> brine_functions::Result<Self> {
        use TargetKind::*;
        let name = String::from_argument(value)?;
        let kinds = [Glob, Pcre, List, Nodegroup, Grain, GrainPcre, Pillar, Compound];
        let unknown = || Error::new(format!("'{name}' is not one of {}", kinds.map(Self::name).join(", ")));
        kinds.into_iter().find(|kind| kind.name() == name).ok_or_else(unknown)
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    pub expression: String,
    pub kind: TargetKind,
    /// In place of the config's roster.
    pub roster: Option<Backend>,
    /// A step of an orchestration tests the pillar of that orchestration's snapshot.
    pub sources: Option<Sources>,
}

impl Target {
    pub fn new(expression: impl Into<String>, kind: TargetKind) -> Self {
        Self { expression: expression.into(), kind, roster: None, sources: None }
    }
}

/// A target with the hosts that it stands for.
#[derive(Clone, Debug)]
pub struct Targeted {
    pub target: Target,
    pub hosts: Vec<Host>,
    /// The hosts that may be meant, each with why that cannot be told. They fail the job.
    pub undecided: Vec<(String, String)>,
}

impl Targeted {
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().map(|host| host.id.as_str()).chain(self.undecided.iter().map(|(id, _)| id.as_str()))
    }
}

fn roster_fault(error: brine_roster::Error) -> Fault {
    Fault::new(error.to_string())
}

impl Master {
    /// Finds the hosts of a target that a person gave. That no host matches is an error.
    pub async fn resolve(
        self: &Arc<Self>,
        target: Target,
        interrupt: watch::Receiver<Interrupt>,
    ) -> Result<Targeted, Fault> {
        self.resolve_with(target, &JobOptions::default(), interrupt).await
    }

    /// As [`Self::resolve`]. `job_options` apply to the hosts that are asked for their grains.
    pub async fn resolve_with(
        self: &Arc<Self>,
        target: Target,
        job_options: &JobOptions,
        interrupt: watch::Receiver<Interrupt>,
    ) -> Result<Targeted, Fault> {
        if let Some(by_id) = self.by_id(&target) {
            return Ok(Targeted {
                hosts: self.hosts_by_id(by_id, target.roster).await?,
                target,
                undecided: Vec::new(),
            });
        }
        let test = self.parse(&target)?;
        let hosts = self.hosts_by_id(brine_roster::Target::all(), target.roster).await?;
        let targeted = self.sift(test, target, hosts, job_options, interrupt).await?.review_negations()?;
        if targeted.ids().next().is_none() {
            return Err(Fault::new(format!("target '{}': no host matches", targeted.target.expression)));
        }
        Ok(targeted)
    }

    /// As [`Self::resolve`], for a target that nobody typed: it yields only hosts of the roster, and perhaps none.
    pub async fn select(self: &Arc<Self>, target: Target, job_options: &JobOptions) -> Result<Targeted, Fault> {
        let by_id = self.by_id(&target);
        let hosts = self.listed(by_id.clone().unwrap_or_else(brine_roster::Target::all), job_options).await?;
        match by_id {
            Some(_) => Ok(Targeted { target, hosts, undecided: Vec::new() }),
            None => {
                let (test, never) = (self.parse(&target)?, watch::channel(Interrupt::None).1);
                self.sift(test, target, hosts, job_options, never).await?.review_negations()
            }
        }
    }

    /// Returns those of `hosts` that `target` matches. No job tests them again, so the cache is not used.
    pub async fn among(
        self: &Arc<Self>,
        target: Target,
        hosts: Vec<Host>,
        job_options: &JobOptions,
    ) -> Result<Targeted, Fault> {
        let (test, job_options) = (self.parse(&target)?, JobOptions { refresh_cache: true, ..job_options.clone() });
        Ok(self.sift(test, target, hosts, &job_options, watch::channel(Interrupt::None).1).await?.targeted)
    }

    pub async fn listed(
        self: &Arc<Self>,
        by_id: brine_roster::Target,
        job_options: &JobOptions,
    ) -> Result<Vec<Host>, Fault> {
        let (master, mut settings) = (self.clone(), self.roster_settings.clone());
        settings.file = job_options.roster_file.clone().unwrap_or(settings.file);
        let selection = on_own_thread(move || master.roster.select(&settings, &by_id)).await?.map_err(roster_fault)?;
        selection.warnings.iter().for_each(|warning| tracing::debug!("{warning}"));
        Ok(selection.hosts)
    }

    /// The roster that the config names.
    pub fn roster_file(&self) -> &std::path::Path {
        &self.roster_settings.file
    }

    /// `None` for a target that the roster cannot match by itself.
    fn by_id(&self, target: &Target) -> Option<brine_roster::Target> {
        let text = target.expression.clone();
        match target.kind {
            TargetKind::Glob => Some(brine_roster::Target::Glob(text)),
            TargetKind::Pcre => Some(brine_roster::Target::Regex(text)),
            TargetKind::List => Some(brine_roster::Target::list(&text)),
            TargetKind::Nodegroup if !self.is_compound_group(&text) => Some(brine_roster::Target::Nodegroup(text)),
            _ => None,
        }
    }

    /// Each host's address by its id, under the roster's file.
    pub fn list_hosts(&self) -> Result<Map, Fault> {
        let all = self.roster.select(&self.roster_settings, &brine_roster::Target::all()).map_err(roster_fault)?;
        let hosts: Map = all.hosts.into_iter().map(|host| (host.id, host.host)).collect();
        Ok(map! { self.roster_settings.file.display().to_string() => hosts })
    }

    fn is_compound_group(&self, name: &str) -> bool {
        let has = |key| self.site.opts.get(key).and_then(|groups| groups.get(name)).is_some();
        has("nodegroups") && !has("ssh_list_nodegroups")
    }

    async fn hosts_by_id(
        self: &Arc<Self>,
        target: brine_roster::Target,
        roster: Option<Backend>,
    ) -> Result<Vec<Host>, Fault> {
        let master = self.clone();
        let mut settings = self.roster_settings.clone();
        settings.backends = roster.map_or(settings.backends, |backend| vec![backend]);
        let select = move || {
            let Selection { hosts, warnings, is_unlisted } = master.roster.resolve(&settings, &target)?;
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            if is_unlisted && master.config.keys.ssh_update_roster {
                hosts
                    .iter()
                    .try_for_each(|host| master.roster.add(&master.roster_settings, &master.with_login(host)))?;
            }
            Ok(hosts)
        };
        on_own_thread(select).await?.map_err(roster_fault)
    }

    /// Adds the user of the command line, which a new roster entry keeps.
    fn with_login(&self, host: &Host) -> Host {
        Host { user: host.user.clone().or_else(|| self.config.keys.ssh_user.clone()), ..host.clone() }
    }

    /// Tests each of the roster's hosts, so it never yields one that is not listed there.
    pub async fn matching(
        self: &Arc<Self>,
        target: Target,
        may_test_pillar: bool,
        interrupt: watch::Receiver<Interrupt>,
    ) -> Result<Targeted, Fault> {
        let test = self.parse(&target)?;
        if test.needs_pillar() && !may_test_pillar {
            return Err(Fault::new("a host may not target others by their pillar"));
        }
        let hosts = self.hosts_by_id(brine_roster::Target::all(), target.roster).await?;
        Ok(self.sift(test, target, hosts, &JobOptions::default(), interrupt).await?.targeted)
    }

    fn parse(&self, target: &Target) -> Result<target::Target, Fault> {
        let (matcher, expression): (Matcher, _) = (target.kind.name().parse()?, target.expression.as_str().into());
        Ok(target::Target::parse_delimited(matcher, &expression, &self.config.keys.delimiter, &self.site.opts)?)
    }

    /// Returns the test that a host has to pass again when it greets a job, if `target` needs grains or pillar.
    pub(crate) fn retest(&self, target: &Target) -> Result<Option<target::Target>, Fault> {
        let test = self.by_id(target).is_none().then(|| self.parse(target)).transpose()?;
        Ok(test.filter(|test| test.needs_grains() || test.needs_pillar()))
    }
}
