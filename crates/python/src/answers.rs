//! Answers what a worker asks while it serves a request. It can reach no more than the request's context can.

use std::fs::OpenOptions;
use std::path::PathBuf;
use std::sync::Arc;

use brine_engine::{Outcome, PythonCall, State};
use brine_functions::arguments::review;
use brine_functions::files::{FileInfo, Listing};
use brine_functions::{Access, Args, Context, Error, ErrorKind, NameKind, Param, Result, Runtime, Twin, fail};
use brine_value::{Map, Value, map};
use parking_lot::Mutex;
use serde::Serialize;

use crate::protocol::{Question, name_kind};
use crate::provider::Provider;

/// Holds what a worker can reach only while it runs a state.
pub(crate) struct StateScope<'a> {
    pub call: &'a PythonCall<'a>,
    pub results: &'a Mutex<Map>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Data(Value),
    Info(Option<FileInfo>),
    Listing(Arc<Listing>),
    Folders(Vec<PathBuf>),
}

pub(crate) struct Answered {
    pub answer: Result<Answer>,
    pub may_have_changed: bool,
    /// Why a call failed, which a request that fails after it inherits.
    pub cause: Option<ErrorKind>,
}

pub(crate) fn answer(
    provider: &dyn Provider,
    context: Option<&Context>,
    state: Option<&StateScope<'_>>,
    question: Question,
) -> Answered {
    let mut answering = Answering { provider, context, state, may_have_changed: false, cause: None };
    Answered {
        answer: answering.answer(question),
        may_have_changed: answering.may_have_changed,
        cause: answering.cause,
    }
}

struct Answering<'a> {
    provider: &'a dyn Provider,
    context: Option<&'a Context>,
    state: Option<&'a StateScope<'a>>,
    may_have_changed: bool,
    cause: Option<ErrorKind>,
}

impl<'a> Answering<'a> {
    fn answer(&mut self, question: Question) -> Result<Answer> {
        Ok(Answer::Data(match question {
            Question::Names(kind) => match name_kind(&kind) {
                Some(NameKind::Function) => self.context()?.functions().map(|function| function.name).collect(),
                Some(NameKind::State) => {
                    self.state.iter().flat_map(|it| it.call.library.all()).map(|it| it.name).collect()
                }
                Some(NameKind::Runner) | None => Value::List(Vec::new()),
            },
            Question::Function { name, args } => self.function(&name, args)?.into(),
            Question::State { name, args, test } => self.native_state(&name, args, test)?.into(),
            Question::Has(name) => self.context()?.has(&name).into(),
            Question::Call { name, args } => {
                let context = self.context()?;
                // As in salt-ssh, a call from a state file to its host is like one from the command line.
                let is_for_host = matches!(context.machine.runtime(), Runtime::Thin);
                let returned =
                    if is_for_host { context.call(&name, args) } else { context.call_without_shell(&name, args) };
                self.cause = returned.as_ref().err().map(Error::kind);
                returned.map_err(|error| error.within(&name))?.value
            }
            Question::LowState(()) => self.state()?.call.plan.steps.iter().map(|step| step.low()).collect(),
            Question::Results(()) => self.state()?.results.lock().clone().into(),
            Question::Info(file) => return self.context()?.files.info(&file).map(Answer::Info),
            Question::List(folder) => return self.context()?.files.list(&folder).map(Answer::Listing),
            Question::Copy { file, into } => {
                let opened = OpenOptions::new().write(true).open(into);
                let mut spool = opened.map_err(|cause| Error::during(format_args!("cannot copy {file}"), cause))?;
                self.context()?.files.copy(&file, &mut spool).map(|()| Value::Null)?
            }
            Question::SaltMayHave { kind, name } => {
                self.provider.salt_may_have(name_kind(&kind).map(|kind| (kind, name.as_str())))?.into()
            }
            Question::Salt(()) => return self.provider.salt().map(Answer::Folders),
        }))
    }

    fn context(&self) -> Result<&'a Context> {
        self.context.ok_or_else(|| Error::new("brine's functions and files cannot be reached from here"))
    }

    fn state(&self) -> Result<&'a StateScope<'a>> {
        self.state.ok_or_else(|| Error::new("only a state can reach other states"))
    }

    fn function(&mut self, name: &str, args: Args) -> Result<Map> {
        let context = self.context()?;
        let function = context.function(name)?;
        if let Some(refusal) = refusal(name, function.params, &args) {
            return Ok(refusal);
        }
        self.provider.forget_caches();
        self.may_have_changed = function.access == Access::Changes;
        let returned = context.call_native(name, function.without_shell(args)).map_err(|error| error.within(name))?;
        Ok(map! { "Value" => returned.value })
    }

    fn native_state(&mut self, name: &str, args: Args, test: bool) -> Result<Map> {
        let call = self.state()?.call;
        let Some(state) = call.library.find(name) else { fail!("the state '{name}' is not available") };
        let args = by_name(state, args);
        if let Some(refusal) = refusal(name, state.params, &args) {
            return Ok(refusal);
        }
        let subject = args.named.get("name").cloned();
        let remarks = review(state.params, &args).into_iter().filter(|remark| !remark.is_fatal);
        let mut warnings: Vec<_> = remarks.map(|remark| format!("{name}: {}", remark.message)).collect();
        self.provider.forget_caches();
        let mut report = (call.run_native)(state, args, test);
        self.may_have_changed = !report.changes.is_empty();
        let result = (report.outcome != Outcome::WouldChange).then_some(report.outcome == Outcome::Succeeded);
        let mut returned =
            map! { "name" => subject, "result" => result, "changes" => report.changes, "comment" => report.comment };
        warnings.append(&mut report.warnings);
        if !warnings.is_empty() {
            returned.insert("warnings", warnings);
        }
        Ok(map! { "Value" => returned })
    }
}

/// Returns the answer that sends a call on to Salt, if it has an argument that brine's own lacks.
fn refusal(name: &str, params: &[Param], args: &Args) -> Option<Map> {
    let remark = || review(params, args).into_iter().find(|remark| remark.is_fatal);
    let remark = (Twin::of(Some(params), args) == Twin::LacksArgument).then(remark)??;
    Some(map! { "Lacks" => format!("{name}: {}", remark.message) })
}

/// A state takes only named arguments.
fn by_name(state: &State, Args { positional, mut named }: Args) -> Args {
    let mut positional = positional.into_iter();
    for (param, value) in state.params.iter().take_while(|param| param.is_single()).zip(positional.by_ref()) {
        named.insert(param.name(), value);
    }
    Args { positional: positional.collect(), named }
}
