//! Plays the decisions of [`crate::delivery`] against each other under seeded faults, without I/O.
//!
//! A schedule is one job of two states on one host. The masters, runners, journal and state folder are plain values,
//! and a seed decides who moves next and what breaks. The judge looks only at what the host has really run.

use crate::delivery::{self, Action, Delivery, Observation, OfferStatus, RecordStatus, Reply, Traces, Verdict};

const STATES: u8 = 2;
/// Each state is started and then finished, and the last step is the job's end.
const STEPS: u8 = STATES * 2 + 1;
const MOST_RUNNERS: usize = 6;
const MOST_FAULTS: u32 = 4;

/// Holds the real decisions, or a copy in which a test has broken one.
#[derive(Clone, Copy)]
struct Rules {
    next: fn(Delivery, Observation) -> Action,
    from_journal: fn(bool, bool) -> Delivery,
    reply: fn(Traces) -> Reply,
    observe: fn(Reply, bool) -> Option<Observation>,
    may_begin: fn(Traces) -> bool,
}

const REAL: Rules = Rules {
    next: delivery::next,
    from_journal: Delivery::from_journal,
    reply: Traces::reply,
    observe: Reply::observation,
    may_begin: Traces::may_begin,
};

#[derive(Clone, Copy, Default)]
struct Journal {
    ran_command: bool,
    was_sent: bool,
    offer: Option<usize>,
    boot: u8,
}

#[derive(Clone, Copy)]
enum Phase {
    Deciding(Observation),
    Preparing(usize),
    Calling(usize),
    Following(usize),
    Asking,
    /// Holds `None` for a result.
    Ended(Option<Verdict>),
}

#[derive(Clone, Copy)]
struct Master {
    phase: Phase,
    delivery: Delivery,
    offer: Option<usize>,
    boot: u8,
    is_compiled: bool,
    seen: u8,
}

#[derive(Clone, Copy)]
enum Stage {
    Waiting,
    Idle,
    /// A template's command or the work is on its way, and may arrive even after the connection is cut.
    GettingCommand,
    GettingWork,
    Working,
    Gone(Observation),
}

#[derive(Clone, Copy)]
struct Runner {
    stage: Stage,
    offer: OfferStatus,
    has_master: bool,
    steps: u8,
}

#[derive(Clone, Copy)]
struct Record {
    runner: usize,
    steps: u8,
    is_whole: bool,
}

struct World<'a> {
    rules: &'a Rules,
    random: u64,
    has_template: bool,
    takes_lock: bool,
    journal: Journal,
    master: Master,
    /// A daemon that was taken for dead, and goes on beside its heir.
    suspended: Option<Master>,
    runners: [Runner; MOST_RUNNERS],
    started: usize,
    lock: Option<usize>,
    record: Option<Record>,
    calls_are_claimed: bool,
    boot: u8,
    is_full: bool,
    is_read_only: bool,
    was_wiped: bool,
    /// Whether anything worse than a cut connection has happened.
    is_harmed: bool,
    commands_run: u8,
    states_run: [u8; STATES as usize],
    has_finished: bool,
}

const LOST: Stage = Stage::Gone(Observation::Disconnected);

impl Master {
    fn taking_charge(rules: &Rules, Journal { ran_command, was_sent, offer, boot }: Journal) -> Self {
        let (phase, delivery) = (Phase::Deciding(Observation::TookCharge), (rules.from_journal)(ran_command, was_sent));
        Self { phase, delivery, offer, boot, is_compiled: false, seen: 0 }
    }

    fn hear(&mut self, steps: u8) {
        if steps > self.seen {
            (self.seen, self.delivery) = (steps, Delivery::Running);
        }
    }
}

impl<'a> World<'a> {
    fn new(rules: &'a Rules, seed: u64) -> Self {
        Self {
            rules,
            random: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15),
            has_template: seed & 1 == 1,
            takes_lock: seed & 2 == 2,
            journal: Journal::default(),
            master: Master::taking_charge(rules, Journal::default()),
            suspended: None,
            runners: [Runner { stage: Stage::Waiting, offer: OfferStatus::Absent, has_master: true, steps: 0 }; _],
            started: 0,
            lock: None,
            record: None,
            calls_are_claimed: false,
            boot: 0,
            is_full: false,
            is_read_only: false,
            was_wiped: false,
            is_harmed: false,
            commands_run: 0,
            states_run: [0; _],
            has_finished: false,
        }
    }

    fn draw(&mut self, choices: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % choices
    }

    /// Returns how the job ended, or what went wrong.
    fn play(&mut self) -> Result<Option<Verdict>, &'static str> {
        let mut faults = 0;
        let ending = loop {
            if let Phase::Ended(ending) = self.master.phase {
                break ending;
            }
            match self.draw(8) {
                0 if faults < MOST_FAULTS && self.started > 0 => {
                    faults += 1;
                    self.fault();
                }
                1..=3 if self.started > 0 => {
                    let runner = self.draw(self.started);
                    self.move_runner(runner);
                }
                4 if self.suspended.is_some() => self.suspended = self.suspended.map(|master| self.move_master(master)),
                _ => self.master = self.move_master(self.master),
            }
        };
        // Whatever is still on its way arrives.
        for runner in 0..self.started {
            while matches!(self.runners[runner].stage, Stage::GettingCommand | Stage::GettingWork | Stage::Working) {
                self.move_runner(runner);
            }
        }
        self.judge(ending).map(|()| ending)
    }

    fn judge(&self, ending: Option<Verdict>) -> Result<(), &'static str> {
        let states_run = self.states_run[0] + self.states_run[1];
        match ending {
            _ if self.states_run[0] > 1 || self.states_run[1] > 1 => Err("a state ran twice"),
            _ if self.commands_run > 1 => Err("a template's command ran twice"),
            None if !self.has_finished => Err("a result was reported for a job that did not finish"),
            // One of two daemons that share a job cannot speak for what the other does later.
            _ if self.suspended.is_some() => Ok(()),
            Some(Verdict::NothingRan | Verdict::CommandMayHaveRun) if states_run > 0 => {
                Err("a state that ran is called not run")
            }
            Some(Verdict::RestNotRun) if states_run > self.master.seen.div_ceil(2) => {
                Err("a state that ran is called not run")
            }
            Some(_) if !self.is_harmed && !self.has_template => Err("a cut connection lost the result"),
            _ => Ok(()),
        }
    }

    fn traces(&self, offer: Option<usize>) -> Traces {
        let record = match self.record {
            None => RecordStatus::Absent,
            Some(record) if matches!(self.runners[record.runner].stage, Stage::Working) => RecordStatus::Live,
            Some(record) if record.is_whole && !self.is_read_only => RecordStatus::Whole,
            Some(_) => RecordStatus::Incomplete,
        };
        Traces {
            offer: if let Some(runner) = offer { self.runners[runner].offer } else { OfferStatus::Absent },
            record,
        }
    }

    fn move_master(&mut self, mut master: Master) -> Master {
        master.phase = match master.phase {
            Phase::Deciding(observation) => {
                let action = (self.rules.next)(master.delivery, observation);
                master.delivery = master.delivery.after(action);
                master.offer = if matches!(observation, Observation::SentByOther) { None } else { master.offer };
                match action {
                    Action::GiveUp(verdict) => Phase::Ended(Some(verdict)),
                    Action::Rejoin => Phase::Asking,
                    Action::Send if self.started == MOST_RUNNERS => Phase::Deciding(Observation::Abandoned),
                    Action::Send => {
                        (master.delivery, self.started) = (Delivery::Repeatable, self.started + 1);
                        Phase::Preparing(self.started - 1)
                    }
                }
            }
            Phase::Preparing(runner) | Phase::Calling(runner) => self.prepare(&mut master, runner),
            Phase::Following(runner) => {
                master.hear(self.runners[runner].steps);
                match self.runners[runner].stage {
                    _ if master.seen == STEPS => Phase::Ended(None),
                    Stage::Gone(observation) => Phase::Deciding(observation),
                    _ => master.phase,
                }
            }
            Phase::Asking => self.ask(&mut master),
            Phase::Ended(_) => master.phase,
        };
        master
    }

    fn prepare(&mut self, master: &mut Master, runner: usize) -> Phase {
        match self.runners[runner].stage {
            Stage::Gone(observation) => Phase::Deciding(observation),
            Stage::Idle if self.has_template && !master.is_compiled && !matches!(master.phase, Phase::Calling(_)) => {
                (self.journal.ran_command, master.delivery) = (true, Delivery::Unrepeatable);
                (master.boot, self.runners[runner].stage) = (self.boot, Stage::GettingCommand);
                Phase::Calling(runner)
            }
            Stage::Idle => {
                (master.is_compiled, master.offer, master.boot) = (true, Some(runner), self.boot);
                self.journal = Journal { was_sent: true, offer: master.offer, boot: master.boot, ..self.journal };
                (master.delivery, self.runners[runner].stage) = (Delivery::Sent, Stage::GettingWork);
                Phase::Following(runner)
            }
            _ => master.phase,
        }
    }

    /// Makes one move of the runner that serves a master that has come back.
    fn ask(&mut self, master: &mut Master) -> Phase {
        let reply = (self.rules.reply)(self.traces(master.offer));
        match (reply, self.record, master.offer) {
            (Reply::Relay, Some(record), _) => return Phase::Following(record.runner),
            (Reply::Replay { .. }, Some(record), _) => master.hear(record.steps),
            (Reply::Withdraw, ..) if self.is_read_only => return Phase::Deciding(Observation::Abandoned),
            (Reply::Withdraw, _, Some(runner)) => self.runners[runner].offer = OfferStatus::Withdrawn,
            _ => {}
        }
        match (self.rules.observe)(reply, master.boot == self.boot) {
            _ if master.seen == STEPS => Phase::Ended(None),
            Some(observation) => Phase::Deciding(observation),
            None => Phase::Asking,
        }
    }

    fn move_runner(&mut self, index: usize) {
        const FAILED: Stage = Stage::Gone(Observation::RunnerFailed);
        const DUPLICATE: Stage = Stage::Gone(Observation::SentByOther);
        let runner = self.runners[index];
        let stage = match runner.stage {
            Stage::Waiting | Stage::Idle if !runner.has_master => LOST,
            Stage::Waiting if self.takes_lock && self.lock.is_some() => Stage::Waiting,
            Stage::Waiting | Stage::GettingCommand | Stage::GettingWork if self.is_read_only => FAILED,
            Stage::Waiting => {
                (self.lock, self.runners[index].offer) = (Some(index), OfferStatus::Open);
                Stage::Idle
            }
            // A master that is alone must be safe without this guard.
            Stage::GettingCommand if self.calls_are_claimed && self.suspended.is_some() => DUPLICATE,
            Stage::GettingCommand => {
                (self.calls_are_claimed, self.commands_run) = (true, self.commands_run + 1);
                Stage::Idle
            }
            Stage::GettingWork if (self.rules.may_begin)(self.traces(Some(index))) => {
                self.record = Some(Record { runner: index, steps: 0, is_whole: true });
                self.runners[index].offer = OfferStatus::Absent;
                Stage::Working
            }
            Stage::GettingWork if matches!(runner.offer, OfferStatus::Absent) => FAILED,
            Stage::GettingWork => DUPLICATE,
            Stage::Working => self.work(index),
            Stage::Idle | Stage::Gone(_) => runner.stage,
        };
        self.set_stage(index, stage);
    }

    fn work(&mut self, index: usize) -> Stage {
        let steps = self.runners[index].steps + 1;
        self.runners[index].steps = steps;
        if let Some(record) = &mut self.record
            && record.runner == index
            && !self.is_read_only
        {
            record.is_whole &= !self.is_full;
            record.steps = if record.is_whole { steps } else { record.steps };
        }
        if steps == STEPS {
            self.has_finished = true;
            return LOST;
        }
        self.states_run[usize::from(steps - 1) / 2] += steps % 2;
        Stage::Working
    }

    fn set_stage(&mut self, index: usize, stage: Stage) {
        self.runners[index].stage = stage;
        if matches!((stage, self.lock), (Stage::Gone(_), Some(holder)) if holder == index) {
            self.lock = None;
        }
    }

    fn fault(&mut self) {
        let kind = self.draw(14);
        self.is_harmed |= kind > 3;
        match kind {
            0..=3 => self.cut(Observation::Disconnected),
            4 => self.cut(Observation::Abandoned),
            5 | 6 => {
                self.cut(Observation::Disconnected);
                self.master = Master::taking_charge(self.rules, self.journal);
            }
            // Only the host's state folder keeps two daemons from both starting a job.
            7 if self.suspended.is_none() && !self.was_wiped => {
                self.suspended = Some(self.master);
                self.master = Master::taking_charge(self.rules, self.journal);
            }
            8 if self.suspended.is_none() => {
                (self.record, self.calls_are_claimed, self.was_wiped) = (None, false, true);
                if self.draw(2) == 0 {
                    self.runners.iter_mut().for_each(|runner| runner.offer = OfferStatus::Absent);
                }
            }
            9 | 10 => self.is_full = !self.is_full,
            11 => self.is_read_only = true,
            12 => {
                // A power cut keeps the record's name, which was flushed, and loses its steps.
                (0..self.started).for_each(|runner| self.set_stage(runner, LOST));
                (self.boot, self.record) = (self.boot + 1, self.record.map(|record| Record { steps: 0, ..record }));
            }
            _ => {
                let runner = self.draw(self.started);
                self.set_stage(runner, LOST);
            }
        }
    }

    fn cut(&mut self, observation: Observation) {
        if let Phase::Preparing(index) | Phase::Calling(index) | Phase::Following(index) = self.master.phase {
            self.runners[index].has_master = false;
            if matches!(self.runners[index].stage, Stage::GettingCommand | Stage::GettingWork) && self.draw(2) == 0 {
                self.runners[index].stage = Stage::Idle;
            }
        }
        if !matches!(self.master.phase, Phase::Deciding(_)) {
            self.master.phase = Phase::Deciding(observation);
        }
    }
}

#[test]
fn a_million_fault_schedules_run_nothing_twice_and_report_nothing_false() {
    let mut endings = [0_u32; 6];
    for seed in 0..1_000_000 {
        match World::new(&REAL, seed).play() {
            Ok(ending) => endings[ending.map_or(0, |verdict| verdict as usize + 1)] += 1,
            Err(fault) => panic!("seed {seed}: {fault}"),
        }
    }
    println!("results, and then each verdict: {endings:?}");
    assert!(endings.iter().all(|&count| count > 1000), "some ending is hardly tried: {endings:?}");
}

#[test]
fn each_broken_rule_is_caught() {
    use Observation::{NeverBegan, RecordLost};
    const TWICE: &str = "a state ran twice";
    const FALSE: &str = "a state that ran is called not run";
    let broken: [(&str, &str, Rules); 9] = [
        (
            "no record means never begun",
            TWICE,
            Rules {
                reply: |traces| if traces.reply() == Reply::NoRecord { Reply::NeverBegan } else { traces.reply() },
                ..REAL
            },
        ),
        (
            "an open offer need not be withdrawn",
            FALSE,
            Rules {
                reply: |traces| if traces.reply() == Reply::Withdraw { Reply::NeverBegan } else { traces.reply() },
                ..REAL
            },
        ),
        (
            "a withdrawn offer may begin",
            FALSE,
            Rules { may_begin: |traces| traces.record == RecordStatus::Absent, ..REAL },
        ),
        (
            "a record does not bar a second start",
            TWICE,
            Rules { may_begin: |traces| traces.offer == OfferStatus::Open, ..REAL },
        ),
        (
            "every record is whole",
            FALSE,
            Rules {
                observe: |reply, is_same_boot| match reply {
                    Reply::Replay { .. } => Reply::Replay { is_whole: true }.observation(is_same_boot),
                    other => other.observation(is_same_boot),
                },
                ..REAL
            },
        ),
        ("a record survives a power cut", FALSE, Rules { observe: |reply, _| reply.observation(true), ..REAL }),
        (
            "the journal forgets a template's command",
            "a template's command ran twice",
            Rules { from_journal: |_, was_sent| Delivery::from_journal(false, was_sent), ..REAL },
        ),
        (
            "the journal forgets the work",
            TWICE,
            Rules { from_journal: |ran_command, _| Delivery::from_journal(ran_command, false), ..REAL },
        ),
        (
            "work that never began is not sent again",
            "a cut connection lost the result",
            Rules {
                next: |delivery, seen| delivery::next(delivery, if seen == NeverBegan { RecordLost } else { seen }),
                ..REAL
            },
        ),
    ];
    for (name, fault, rules) in broken {
        assert!((0..200_000).any(|seed| World::new(&rules, seed).play() == Err(fault)), "not caught: {name}");
    }
}
