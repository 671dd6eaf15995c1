#![cfg(test)]

use std::sync::{Arc, Mutex};

use brine_engine::{Library, Observer, Plan, StateResult, Step};
use brine_functions::files::MemoryFiles;
use brine_functions::{Args, Context, Faults, Result};
use brine_modules::{LocalMachine, STATES};
use brine_sls::{Prepared, Request};
use brine_value::{Map, Value, argument, map, yaml};

/// A tree and one host, `web1`.
pub struct Site(pub Context);

pub fn data(text: &str) -> Value {
    yaml::load(text).unwrap()
}

pub fn mapping(text: &str) -> Map {
    data(text).as_map().unwrap().clone()
}

impl Site {
    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let context = Context::new("web1", Arc::new(MemoryFiles::of(files)), Arc::new(LocalMachine));
        Self(Context { grains: map! { "os" => "Debian" }.into(), ..context })
    }

    /// With one SLS, `s`.
    pub fn of(sls: &str) -> Self {
        Self::new([("s.sls", sls)])
    }

    pub fn with_opts(self, opts: &str) -> Self {
        Self(Context { opts: mapping(opts).into(), ..self.0 })
    }

    /// `call` is a command line whose words hold no spaces.
    pub fn prepare(&self, call: &str) -> Result<Prepared, Faults> {
        let mut words = call.split(' ');
        let function = words.next().unwrap();
        let mut args = Args::default();
        for word in words {
            match argument::split_keyword(word) {
                Some((key, value)) => args = args.with(key, argument::parse(value)),
                None => args.positional.push(argument::parse(word)),
            }
        }
        Request::parse(function, args).unwrap().unwrap().prepare(&self.0, &STATES)
    }

    pub fn show(&self, call: &str) -> Value {
        let Prepared::Show(value) = self.prepare(call).unwrap() else { panic!("{call} runs states") };
        value
    }

    pub fn plan(&self, call: &str) -> Plan {
        let Prepared::Run(plan) = self.prepare(call).unwrap() else { panic!("{call} runs nothing") };
        plan
    }

    pub fn ids(&self, call: &str) -> Vec<String> {
        self.plan(call).steps.into_iter().map(|step| step.id).collect()
    }

    /// Each as `file:line: message`.
    pub fn faults(&self, call: &str) -> Vec<String> {
        let faults = self.prepare(call).err().unwrap().0;
        faults.iter().map(|fault| format!("{}: {}", fault.place().unwrap(), fault.message())).collect()
    }

    pub fn run(&self, call: &str) -> Vec<StateResult> {
        self.run_until(call, usize::MAX)
    }

    /// Asks the run to stop once `limit` results are in.
    pub fn run_until(&self, call: &str, limit: usize) -> Vec<StateResult> {
        self.run_with(&STATES, &self.plan(call), limit)
    }

    pub fn run_with(&self, library: &Library, plan: &Plan, limit: usize) -> Vec<StateResult> {
        let recorder = Recorder { results: Mutex::default(), limit };
        brine_engine::run(plan, &self.0, library, &recorder);
        let mut results = recorder.results.into_inner().unwrap();
        results.sort_by_key(|result| result.run_number);
        results
    }
}

struct Recorder {
    results: Mutex<Vec<StateResult>>,
    limit: usize,
}

impl Observer for Recorder {
    fn started(&self, _: &Step) {}

    fn finished(&self, result: &StateResult) {
        self.results.lock().unwrap().push(result.clone());
    }

    fn should_stop(&self) -> bool {
        self.results.lock().unwrap().len() >= self.limit
    }

    fn reread_grains(&self) -> Result<Map> {
        Ok(map! { "os" => "Reread" })
    }
}
