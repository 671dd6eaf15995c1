//! Says where an orchestration stopped, once the process that ran it has gone.

use brine_functions::Result;
use brine_master::{Master, Outcome, Recorder};
use brine_store::event::{Event, Jid, ReturnKind};
use brine_store::journal::Entry;
use brine_value::{Map, map};
use tokio::sync::mpsc;

const CAUSE: &str = "the process that ran the orchestration ended first, and it is not run again";

/// Returns the steps that finished and those that were running, as the journal of the job `jid` has them. Returns
/// `None` if the job has a return, or if no step began.
pub fn where_it_stopped(master: &Master, jid: &Jid) -> Result<Option<Outcome>> {
    Ok(master.store().journal.read(jid, usize::MAX)?.and_then(stopped).map(|(_, outcome)| outcome))
}

/// Ends the journal of an orchestration that no process runs any more with what [`where_it_stopped`] finds.
pub(crate) fn conclude(master: &Master, jid: &Jid) -> Result<()> {
    let store = master.store();
    let find = || store.journal.read(jid, usize::MAX).map(|entries| entries.and_then(stopped));
    if store.journal.is_active(jid)? || find()?.is_none() {
        return Ok(());
    }
    let recorder = Recorder::new(Some(store.control.continue_log(jid)?), mpsc::unbounded_channel().0);
    // Another process may have done this meanwhile.
    if let Some((id, outcome)) = find()? {
        recorder.record(outcome.of(&id));
        recorder.record(Event::Ended);
    }
    recorder.make_durable();
    Ok(())
}

/// Returns the master's id with the outcome.
fn stopped(entries: Vec<Entry>) -> Option<(String, Outcome)> {
    let mut events = entries.into_iter().map(|entry| entry.event);
    let Event::Started(start) = events.next()? else { return None };
    start.function_on_master()?;
    let (mut steps, mut running) = (Map::new(), 0_usize);
    for event in events {
        match event {
            Event::Returned(_) => return None,
            Event::StateStarted { tag, .. } => {
                let comment =
                    format!("This step was started, but its outcome is unknown: {CAUSE}. No later step was run");
                steps.insert(&tag, failure(&tag, steps.len(), comment));
                running += 1;
            }
            Event::StateFinished { tag, result, .. } => {
                running -= usize::from(steps.insert(tag, result).is_some()).min(running)
            }
            _ => {}
        }
    }
    if running == 0 {
        let tag = "salt_|-cut off_|-cut off_|-runner";
        let last = steps.values().next_back()?.get("__id__").map(ToString::to_string).unwrap_or_default();
        steps.insert(tag, failure(tag, steps.len(), format!("No step after '{last}' was run: {CAUSE}")));
    }
    let data = map! { &start.master_id => steps };
    let value = map! { "data" => data, "outputter" => "highstate", "retcode" => 1 }.into();
    Some((start.master_id, Outcome { value, failed: true, kind: ReturnKind::Data }))
}

fn failure(tag: &str, number: usize, comment: String) -> Map {
    let part = |index| tag.split("_|-").nth(index).unwrap_or_default();
    map! {
        "name" => part(2),
        "changes" => Map::new(),
        "result" => false,
        "comment" => comment,
        "__run_num__" => number,
        "__id__" => part(1),
    }
}
