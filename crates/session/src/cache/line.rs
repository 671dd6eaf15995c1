//! One host's line, and the rules by which its holder loses the host.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Settings;
use super::clock::Stamp;
use super::owner::{LivenessCheck, Owner};
use crate::{Claim, Session};

pub(super) type Lines = BTreeMap<String, Line>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub owner: Owner,
    /// Counts the owner's tickets.
    pub ticket: u64,
    pub job: String,
    pub since: SystemTime,
}

impl Entry {
    pub fn is(&self, owner: &Owner, ticket: u64) -> bool {
        self.owner.id == owner.id && self.ticket == ticket
    }

    pub fn claim(&self) -> Claim {
        Claim { master: self.owner.master.clone(), pid: self.owner.pid, job: self.job.clone(), since: self.since }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Line {
    /// The holder, then those who wait.
    pub entries: VecDeque<Entry>,
    /// The holder's last sign of life.
    pub refreshed: Stamp,
    /// When the holder was first seen to be dead or suspended.
    found_dead: Option<Stamp>,
    /// Whether anyone has had to wait here, and so watches the board.
    pub contested: bool,
}

impl Line {
    pub fn new(now: &Stamp) -> Self {
        Self { entries: VecDeque::new(), refreshed: now.clone(), found_dead: None, contested: false }
    }

    pub fn push(&mut self, entry: Entry, now: &Stamp) {
        self.entries.push_back(entry);
        match self.entries.len() {
            1 => self.promote(now),
            _ => self.contested = true,
        }
    }

    pub fn position(&self, owner: &Owner, ticket: u64) -> Option<usize> {
        self.entries.iter().position(|entry| entry.is(owner, ticket))
    }

    pub fn remove(&mut self, position: usize, now: &Stamp, liveness: &mut LivenessCheck) -> Option<Entry> {
        let removed = self.entries.remove(position);
        if position == 0 {
            // A waiter has started nothing, and gets no grace. One that is only suspended joins again later.
            while self.entries.front().is_some_and(|next| liveness.is_absent(&next.owner)) {
                self.entries.pop_front();
            }
            self.promote(now);
        }
        removed
    }

    /// Takes the host from a holder whose time is up, and says whether anything changed.
    pub fn settle(&mut self, now: &Stamp, settings: &Settings, liveness: &mut LivenessCheck) -> bool {
        let Some(holder) = self.entries.front() else { return false };
        let mut changed = false;
        let is_absent = liveness.is_absent(&holder.owner);
        // Only a process that can see the holder's PID may take back what another has found.
        let is_back = !is_absent && liveness.can_see(&holder.owner);
        if (is_absent && self.found_dead.is_none()) || (is_back && self.found_dead.is_some()) {
            self.found_dead = is_absent.then(|| now.clone());
            changed = true;
        }
        // A stamp from the future would never grow old.
        for stamp in self.found_dead.iter_mut().chain([&mut self.refreshed]).filter(|stamp| now.since(stamp).is_none())
        {
            *stamp = now.clone();
            changed = true;
        }
        if self.time_left(now, settings).is_zero() {
            self.remove(0, now, liveness);
            changed = true;
        }
        changed
    }

    /// How long the holder keeps the host if nothing more is heard of it.
    pub fn time_left(&self, now: &Stamp, settings: &Settings) -> Duration {
        let left = |allowed: Duration, from| allowed.saturating_sub(now.since(from).unwrap_or_default());
        let grace = self.found_dead.as_ref().map_or(Duration::MAX, |found| left(settings.grace_time, found));
        grace.min(left(settings.max_pid_wait, &self.refreshed))
    }

    pub fn session(&self, host: &str, liveness: &mut LivenessCheck) -> Option<Session> {
        let waiting = self.entries.iter().skip(1).filter(|entry| !liveness.is_dead(&entry.owner)).map(Entry::claim);
        Some(Session { host: host.to_owned(), holder: self.entries.front()?.claim(), waiting: waiting.collect() })
    }

    fn promote(&mut self, now: &Stamp) {
        self.refreshed = now.clone();
        self.found_dead = None;
        if let Some(holder) = self.entries.front_mut() {
            holder.since = now.wall;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn me() -> Owner {
        Owner::this_process("master").unwrap()
    }

    /// The same PID as a living process, which started at another time.
    fn reused_pid() -> Owner {
        Owner { id: 1, started: me().started + 1, ..me() }
    }

    fn line_of(owners: &[Owner], now: &Stamp) -> Line {
        let mut line = Line::new(now);
        for (ticket, owner) in (0..).zip(owners) {
            line.push(Entry { owner: owner.clone(), ticket, job: String::new(), since: now.wall }, now);
        }
        line
    }

    fn later(start: &Stamp, seconds: u32) -> Stamp {
        Stamp { wall: start.wall + SECOND * seconds, uptime: start.uptime + SECOND * seconds, ..start.clone() }
    }

    /// The ticket that holds the host once the line is settled.
    fn holder_at(line: &mut Line, now: &Stamp) -> u64 {
        line.settle(now, &Settings::new("master"), &mut LivenessCheck::new(&me()));
        line.entries[0].ticket
    }

    #[test]
    fn a_living_holder_keeps_the_host_for_as_long_as_it_refreshes() {
        let start = Stamp::now();
        let mut line = line_of(&[me(), me()], &start);
        line.refreshed = later(&start, 5000);
        assert_eq!(holder_at(&mut line, &later(&start, 5599)), 0);
        assert_eq!(holder_at(&mut line, &later(&start, 5600)), 1);
    }

    #[test]
    fn a_dead_holder_has_its_grace_and_a_dead_waiter_none() {
        for dead in [reused_pid(), Owner { boot: "an earlier one".into(), ..me() }] {
            let start = Stamp::now();
            let mut line = line_of(&[dead.clone(), dead, me()], &start);
            assert_eq!([10, 12, 13].map(|seconds| holder_at(&mut line, &later(&start, seconds))), [0, 0, 2]);
        }
    }

    #[test]
    fn only_the_timestamp_counts_where_the_pid_means_nothing() {
        let strangers =
            [Owner { master: "other".into(), ..reused_pid() }, Owner { pid_namespace: "other".into(), ..reused_pid() }];
        for stranger in strangers {
            let start = Stamp::now();
            let mut line = line_of(&[stranger, me()], &start);
            assert_eq!([0, 599, 600].map(|seconds| holder_at(&mut line, &later(&start, seconds))), [0, 0, 1]);
        }
    }

    #[test]
    fn a_step_of_the_wall_clock_changes_nothing() {
        let start = Stamp::now();
        let mut line = line_of(&[me(), me()], &start);
        assert_eq!(holder_at(&mut line, &Stamp { wall: start.wall + SECOND * 86_400, ..later(&start, 1) }), 0);
        assert_eq!(holder_at(&mut line, &Stamp { wall: start.wall - SECOND * 86_400, ..later(&start, 600) }), 1);
    }

    #[test]
    fn a_stamp_from_another_machine_s_future_still_grows_old() {
        let start = Stamp::now();
        let ahead = Stamp { boot: "elsewhere".into(), ..later(&start, 86_400) };
        let mut line = line_of(&[Owner { master: "other".into(), ..me() }, me()], &ahead);
        assert_eq!([0, 599, 600].map(|seconds| holder_at(&mut line, &later(&start, seconds))), [0, 0, 1]);
    }
}
