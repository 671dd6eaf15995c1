//! Live progress: how many hosts are done, failed and queued, and what each running one is at.

use std::time::Instant;

use brine_store::event::Event;
use console::{Alignment, measure_text_width, pad_str};
use indexmap::IndexMap;

use super::wording;
use crate::output::{Colour, Pen};

const WIDEST_ID: usize = 30;

#[derive(Default)]
pub struct Board {
    /// The job itself under `None`, or the steps of an orchestration that are running.
    jobs: IndexMap<Option<String>, Progress>,
    is_on_master: bool,
}

/// Of a job, or of all the batches of a step so far.
struct Progress {
    since: Instant,
    hosts: usize,
    done: usize,
    failed: usize,
    running: IndexMap<String, Host>,
}

struct Host {
    /// What it does while no state is running.
    phase: &'static str,
    /// The tags of its running states.
    states: Vec<String>,
    since: Instant,
    finished: usize,
    planned: Option<usize>,
}

impl Board {
    pub fn note(&mut self, step: Option<&str>, event: &Event) {
        let id_in = |tag: &str| tag.split("_|-").nth(1).map(str::to_owned);
        match (step, event) {
            (None, Event::Started(start)) if start.function_on_master().is_some() => self.is_on_master = true,
            (None, Event::StateStarted { tag, .. }) if self.is_on_master => {
                self.jobs.entry(id_in(tag)).or_default();
            }
            (None, Event::StateFinished { tag, .. }) if self.is_on_master => drop(self.jobs.shift_remove(&id_in(tag))),
            (None, Event::StepTargeted { step, hosts }) => {
                self.jobs.entry(Some(step.clone())).or_default().hosts += hosts
            }
            (None, _) if self.is_on_master => {}
            _ => self.jobs.entry(step.map(str::to_owned)).or_default().note(event),
        }
    }

    /// For a terminal that cannot hold a board. One host needs no count.
    pub fn plain_line(&self, step: Option<&str>) -> Option<String> {
        let progress = self.jobs.get(&step.map(str::to_owned)).filter(|progress| progress.hosts > 1)?;
        Some(progress.heading(Pen::new(false), step) + "\n")
    }

    pub fn lines(&self, pen: Pen, rows: usize) -> Vec<String> {
        let share = (rows / self.jobs.len().max(1)).max(1);
        let lines = self.jobs.iter().flat_map(|(step, progress)| {
            let heading = format!("{} [{}]", progress.heading(pen, step.as_deref()), clock(progress.since));
            [heading].into_iter().chain(progress.rows(pen, share - 1))
        });
        lines.take(rows).collect()
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self { since: Instant::now(), hosts: 0, done: 0, failed: 0, running: IndexMap::new() }
    }
}

impl Progress {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Started(start) => self.hosts = self.hosts.max(self.done + self.failed + start.hosts.len()),
            Event::Began { host } => self.enter(host, "starting"),
            Event::Reached { host, .. } => self.enter(host, "working"),
            Event::Waiting { host, .. } => drop(self.running.shift_remove(host)),
            Event::Returned(returned) => {
                self.running.shift_remove(&returned.host);
                *(if returned.failed { &mut self.failed } else { &mut self.done }) += 1;
            }
            Event::Planned { host, states } => self.update(host, |host| host.planned = Some(*states)),
            Event::StateStarted { host, tag } => self.update(host, |host| host.states.push(tag.clone())),
            Event::StateFinished { host, tag, .. } => self.update(host, |host| {
                host.states.retain(|running| running != tag);
                host.finished += 1;
            }),
            _ => {}
        }
    }

    fn enter(&mut self, id: &str, phase: &'static str) {
        self.running.insert(
            id.to_owned(),
            Host { phase, states: Vec::new(), since: Instant::now(), finished: 0, planned: None },
        );
    }

    fn update(&mut self, id: &str, change: impl FnOnce(&mut Host)) {
        if let Some(host) = self.running.get_mut(id) {
            change(host);
            host.since = Instant::now();
        }
    }

    fn heading(&self, pen: Pen, step: Option<&str>) -> String {
        let label = step.map(|step| format!("{}: ", wording::one_line(step))).unwrap_or_default();
        if self.hosts == 0 {
            return label + "running";
        }
        let queued = self.hosts.saturating_sub(self.done + self.failed + self.running.len());
        let failed = format!("{} failed", self.failed);
        let failed = if self.failed > 0 { pen.write(Colour::Red, &failed) } else { failed };
        format!("{label}{} done, {failed}, {} running, {queued} queued", self.done, self.running.len())
    }

    /// Those that began first are shown, so the slow ones rise to the top.
    fn rows(&self, pen: Pen, room: usize) -> Vec<String> {
        let count = if self.running.len() > room { room.saturating_sub(1) } else { room };
        let shown: Vec<_> = self.running.iter().take(count).map(|(id, host)| (wording::one_line(id), host)).collect();
        let width = shown.iter().map(|(id, _)| measure_text_width(id)).max().unwrap_or(0).min(WIDEST_ID);
        let row = |(id, host): &(String, &Host)| {
            let id = pen.write(Colour::Cyan, &pad_str(id, width, Alignment::Left, Some("...")));
            format!("  {id} {:>5}  {}", clock(host.since), host.doing())
        };
        let mut rows: Vec<_> = shown.iter().map(row).collect();
        if self.running.len() > count && room > 0 {
            rows.push(format!("  and {} more", self.running.len() - count));
        }
        rows
    }
}

impl Host {
    fn doing(&self) -> String {
        let what = match &self.states[..] {
            [] => self.phase.to_owned(),
            [only] => wording::state(only),
            [first, others @ ..] => format!("{} and {} more", wording::state(first), others.len()),
        };
        match self.planned {
            // Listeners run beyond the plan's count.
            Some(planned) => format!("{}/{planned}  {what}", planned.min(self.finished + 1)),
            None => what,
        }
    }
}

fn clock(since: Instant) -> String {
    let seconds = since.elapsed().as_secs();
    format!("{}:{:02}", seconds / 60, seconds % 60)
}
