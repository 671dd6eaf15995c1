//! Reads from a job's journal how far the job got on each host.

use std::collections::HashMap;

use brine_store::event::{Event, Login, Payload};
use brine_wire::delivery::Delivery;

/// Holds what a journal says of each host. Give it the journal's events in order.
#[derive(Clone, Debug, Default)]
pub struct Deliveries(HashMap<String, Past>);

/// Holds what a journal says of one host.
#[derive(Clone, Debug, Default)]
pub struct Past {
    ran_command: bool,
    was_sent: bool,
    /// The boot in which the host last greeted.
    greeted_in: String,
    /// The boot in which the work was sent.
    pub boot: String,
    pub offer: Option<u64>,
    pub has_plan: bool,
    pub login: Option<Login>,
    pub has_returned: bool,
    /// Whether the host may know more than its return says.
    is_unconfirmed: bool,
}

impl Past {
    pub fn delivery(&self) -> Delivery {
        Delivery::from_journal(self.ran_command, self.was_sent)
    }

    /// Tells whether something was sent to the host, and the journal does not say how that ended.
    pub fn is_open(&self) -> bool {
        (self.ran_command || self.was_sent) && (self.is_unconfirmed || !self.has_returned)
    }
}

impl Deliveries {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Reached { host, boot, journals_delivery: true } => self.entry(host).greeted_in.clone_from(boot),
            Event::Reached { host, boot, journals_delivery: false } => {
                let past = self.entry(host);
                (past.was_sent, past.boot) = (true, boot.clone());
            }
            Event::Delivery { host, payload, login } => {
                let past = self.entry(host);
                past.login = Some(Login::clone(login));
                match *payload {
                    Payload::Command => past.ran_command = true,
                    Payload::Work { offer, has_plan } => {
                        (past.was_sent, past.offer, past.has_plan) = (true, offer, has_plan);
                        past.boot = past.greeted_in.clone();
                    }
                }
            }
            Event::Unconfirmed { host } => self.entry(host).is_unconfirmed = true,
            Event::Returned(returned) => self.entry(&returned.host).has_returned = true,
            Event::Corrected(returned) => self.entry(&returned.host).is_unconfirmed = false,
            _ => {}
        }
    }

    fn entry(&mut self, host: &str) -> &mut Past {
        self.0.entry(host.to_owned()).or_default()
    }

    pub(crate) fn of(&self, host: &str) -> Option<&Past> {
        self.0.get(host)
    }

    /// Lists the hosts to which something was sent, with an outcome that the journal does not have.
    pub(crate) fn open(&self) -> impl Iterator<Item = (&String, &Past)> {
        self.0.iter().filter(|(_, past)| past.is_open())
    }
}
