//! Holds the work of a job as the backlog stores it.

use brine_functions::{Error, Result, fail};
use brine_value::{Value, json};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use brine_master::{JobOptions, JobRequest};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    format: u32,
    pub accepted: Timestamp,
    pub is_runner: bool,
    function: String,
    arguments: String,
    #[serde(rename = "choices")]
    pub job_options: JobOptions,
    pub boot: Option<String>,
    pub undecided: Vec<(String, String)>,
    /// The journal shows whether a raw command or a Salt runner function has begun.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub journals_beginning: bool,
}

impl Stored {
    pub fn new(order: &JobRequest) -> Result<Self> {
        Ok(Self {
            format: FORMAT,
            accepted: Timestamp::now(),
            is_runner: false,
            function: order.function().into(),
            arguments: order.to_yaml().ok_or_else(|| Error::new("the job's arguments cannot be stored exactly"))?,
            job_options: JobOptions::default(),
            boot: None,
            undecided: Vec::new(),
            journals_beginning: true,
        })
    }

    pub fn write(&self) -> Result<Value> {
        let written = serde_json::to_value(self).and_then(serde_json::from_value);
        written.map_err(|cause| Error::during("cannot store the job", cause))
    }

    pub fn read(stored: &Value) -> Result<Self> {
        if stored.get("format").and_then(Value::as_int) > Some(FORMAT.into()) {
            fail!("a newer brine accepted this job; nothing was run");
        }
        if stored.is_null() {
            fail!("the job's record in the backlog is damaged");
        }
        let read = serde_json::from_str(&json::dump(stored, &json::Style::default()));
        read.map_err(|cause| Error::during("the stored job is damaged", cause))
    }

    pub fn order(&self) -> Result<JobRequest> {
        JobRequest::from_yaml(&self.function, &self.arguments)
            .ok_or_else(|| Error::new("the stored job's arguments are damaged"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{"format": 1, "accepted": "2026-01-31T12:00:00Z", "is_runner": false,
        "function": "state.apply", "arguments": "[[web], {pillar: {80: http}}]\n",
        "choices": {"roster_file": "/etc/salt/other", "user": "deploy", "sudo": true, "sudo_user": null,
            "timeout": {"secs": 5, "nanos": 0}, "max_procs": 3, "wipe": true, "rand_thin_dir": false,
            "regen_thin": false, "refresh_cache": false},
        "boot": "b/1", "undecided": [["web9", "no grains"]]}"#;

    #[test]
    fn format_1_opens_whole_and_a_newer_one_is_refused() {
        let sample = json::load(FORMAT_1).unwrap();
        let stored = Stored::read(&sample).unwrap();
        assert_eq!(stored.write().unwrap(), sample);
        assert_eq!(Value::from(stored.order().unwrap().arguments()).to_string(), "['web', {'pillar': {80: 'http'}}]");
        assert!(
            Stored::read(&json::load(r#"{"format": 2}"#).unwrap())
                .is_err_and(|error| error.to_string().contains("newer"))
        );
    }
}
