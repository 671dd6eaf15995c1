//! Finds the hosts that a target means. The roster matches ids, and [`crate::matching`] grains and pillar.

use std::sync::Arc;

use brine_functions::Fault;
use brine_roster::{Backend, Host, Selection};
use brine_value::{Map, map};
use tokio::sync::watch;

use crate::Master;
use crate::blocking::on_own_thread;
use crate::job::{Interrupt, JobOptions};
use crate::target::{Target, Targeted};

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

    /// Each host's address by its id, under the roster's file.
    pub fn list_hosts(&self) -> Result<Map, Fault> {
        let all = self.roster.select(&self.roster_settings, &brine_roster::Target::all()).map_err(roster_fault)?;
        let hosts: Map = all.hosts.into_iter().map(|host| (host.id, host.host)).collect();
        Ok(map! { self.roster_settings.file.display().to_string() => hosts })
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
}
