//! Holds the rule that nothing runs twice. The master and the runner take each decision that bears on it from the
//! pure functions here, and `simulation.rs` plays the same functions against each other under faults.
//!
//! Work is sent again only on proof that it has not begun and never will. That a host has no record proves nothing,
//! since records can be lost. So a runner leaves an *offer* on the host before it greets. Beginning the work renames
//! the offer to the job's record, and a master that comes back renames it to a withdrawn offer. Only one can succeed.

/// Says how much of a job may have reached one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// No login has succeeded, so a host that cannot be reached is reported at once.
    Unreached,
    /// All that has been done could be done again.
    Repeatable,
    /// A template's command or a raw command may have run, and the host keeps no record of those.
    Unrepeatable,
    /// The work may have arrived. The master has another copy, or can make one.
    Sent,
    /// The work may have arrived, and making another copy would run a template's command again.
    SentOnce,
    /// The host has reported progress.
    Running,
}

/// Says what the master has learnt, short of the job's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation {
    /// This process has just been given the job, which may be new or may have been left by another.
    TookCharge,
    /// The connection was lost or could not be made.
    Disconnected,
    /// The master cannot or may not wait any longer.
    Abandoned,
    /// The runner has said that it cannot go on, after all the progress that it made.
    RunnerFailed,
    /// The host has had this job's id before, from an unrelated process.
    Duplicate,
    /// The host has had this very job, from a daemon that was taken for dead.
    SentByOther,
    /// The offer has been withdrawn, so the work that was sent can never begin.
    NeverBegan,
    /// The job's runner is gone, and its record holds all that it did.
    Died,
    /// The job's record is missing or incomplete, or the host has restarted.
    RecordLost,
}

/// Says what the master does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Start a runner, render if need be, and send the work.
    Send,
    /// Ask the host what became of the work.
    Rejoin,
    GiveUp(Verdict),
}

/// Says what the master may claim of work for which it has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The work has not begun, and never will.
    NothingRan,
    /// A template's command or a raw command may have run, and nothing else has.
    CommandMayHaveRun,
    /// The states that were not seen to start have not run, and never will.
    RestNotRun,
    /// Anything may have run, and nobody can tell any more.
    Unknown,
    /// Anything may have run, and the host may be able to tell later.
    Unconfirmed,
}

/// Decides whether to send, to rejoin or to give up.
pub fn next(delivery: Delivery, observation: Observation) -> Action {
    use Action::{GiveUp, Rejoin, Send};
    use Delivery::{Repeatable, Running, Sent, SentOnce, Unreached, Unrepeatable};
    use Observation::*;
    match (delivery, observation) {
        (Unreached | Repeatable, TookCharge) | (Repeatable, Disconnected) => Send,
        (Unreached | Repeatable, _) => GiveUp(Verdict::NothingRan),

        (Unrepeatable, SentByOther) => Rejoin,
        (Unrepeatable, _) => GiveUp(Verdict::CommandMayHaveRun),

        (Sent | SentOnce | Running, TookCharge | Disconnected) | (Sent | SentOnce, SentByOther) => Rejoin,
        (Sent, NeverBegan) => Send,
        (SentOnce, NeverBegan) => GiveUp(Verdict::CommandMayHaveRun),
        (Sent | SentOnce, Duplicate) => GiveUp(Verdict::NothingRan),
        (Sent | SentOnce | Running, RunnerFailed | Died) => GiveUp(Verdict::RestNotRun),
        (Sent | SentOnce | Running, Abandoned) => GiveUp(Verdict::Unconfirmed),
        (Sent | SentOnce | Running, RecordLost) | (Running, NeverBegan | Duplicate | SentByOther) => {
            GiveUp(Verdict::Unknown)
        }
    }
}

impl Delivery {
    /// Returns where a process stands that knows a job only from its journal.
    pub fn from_journal(ran_command: bool, was_sent: bool) -> Self {
        match (ran_command, was_sent) {
            (false, false) => Self::Unreached,
            (true, false) => Self::Unrepeatable,
            (false, true) => Self::Sent,
            (true, true) => Self::SentOnce,
        }
    }

    /// Returns where the master stands once it has chosen `action`.
    pub fn after(self, action: Action) -> Self {
        match (self, action) {
            (Self::Sent, Action::Send) => Self::Repeatable,
            (Self::Unrepeatable, Action::Rejoin) => Self::SentOnce,
            _ => self,
        }
    }

    /// Tells whether the host has to be asked before anything is sent or claimed.
    pub fn is_sent(self) -> bool {
        matches!(self, Self::Sent | Self::SentOnce | Self::Running)
    }
}

/// Describes what a host's state folder shows of one job and one offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traces {
    pub offer: OfferStatus,
    pub record: RecordStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OfferStatus {
    Absent,
    Open,
    Withdrawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordStatus {
    Absent,
    /// The job's runner is alive.
    Live,
    /// The runner is gone, and every step that it made was written.
    Whole,
    /// The runner is gone, and may have made steps that were not written.
    Incomplete,
}

/// Says how a runner serves a master that comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Connect the master to the job's own runner.
    Relay,
    /// Send what was recorded.
    Replay {
        is_whole: bool,
    },
    /// Withdraw the offer, and look again.
    Withdraw,
    NeverBegan,
    NoRecord,
}

impl Reply {
    /// Says what the master learns from a reply that brings no result. Only in the boot in which the work was sent
    /// can a state folder vouch for what did not happen, since a power cut loses its latest changes.
    pub fn observation(self, is_same_boot: bool) -> Option<Observation> {
        match self {
            Self::Relay | Self::Withdraw => None,
            Self::NeverBegan if is_same_boot => Some(Observation::NeverBegan),
            Self::Replay { is_whole: true } if is_same_boot => Some(Observation::Died),
            Self::NeverBegan | Self::Replay { .. } | Self::NoRecord => Some(Observation::RecordLost),
        }
    }
}

impl Traces {
    /// Tells whether the runner that made the offer may begin the work.
    pub fn may_begin(self) -> bool {
        self == Self { offer: OfferStatus::Open, record: RecordStatus::Absent }
    }

    /// Decides how to serve a master that comes back.
    pub fn reply(self) -> Reply {
        match (self.record, self.offer) {
            (RecordStatus::Live, _) => Reply::Relay,
            (RecordStatus::Whole, _) => Reply::Replay { is_whole: true },
            (RecordStatus::Incomplete, _) => Reply::Replay { is_whole: false },
            (RecordStatus::Absent, OfferStatus::Open) => Reply::Withdraw,
            (RecordStatus::Absent, OfferStatus::Withdrawn) => Reply::NeverBegan,
            (RecordStatus::Absent, OfferStatus::Absent) => Reply::NoRecord,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Delivery::*;
    use super::Observation::*;
    use super::*;

    #[test]
    fn every_pair_has_its_action() {
        let (send, rejoin) = (Action::Send, Action::Rejoin);
        let [nothing, command, rest, unknown, later] = [
            Verdict::NothingRan,
            Verdict::CommandMayHaveRun,
            Verdict::RestNotRun,
            Verdict::Unknown,
            Verdict::Unconfirmed,
        ]
        .map(Action::GiveUp);
        let deliveries = [Unreached, Repeatable, Unrepeatable, Sent, SentOnce, Running];
        #[rustfmt::skip]
        let table = [
            (TookCharge,   [send,    send,    command, rejoin,  rejoin,  rejoin]),
            (Disconnected, [nothing, send,    command, rejoin,  rejoin,  rejoin]),
            (Abandoned,    [nothing, nothing, command, later,   later,   later]),
            (RunnerFailed, [nothing, nothing, command, rest,    rest,    rest]),
            (Duplicate,    [nothing, nothing, command, nothing, nothing, unknown]),
            (SentByOther,  [nothing, nothing, rejoin,  rejoin,  rejoin,  unknown]),
            (NeverBegan,   [nothing, nothing, command, send,    command, unknown]),
            (Died,         [nothing, nothing, command, rest,    rest,    rest]),
            (RecordLost,   [nothing, nothing, command, unknown, unknown, unknown]),
        ];
        for (observation, actions) in table {
            assert_eq!(deliveries.map(|delivery| next(delivery, observation)), actions, "{observation:?}");
        }
    }
}
