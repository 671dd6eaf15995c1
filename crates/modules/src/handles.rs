//! Leads from a context to the job's handles: any context to one that reads, and only the context of an `apply` or of
//! a function that declares changes to one that writes.

use brine_engine::ApplyContext;
use brine_functions::{ChangeContext, Context};
use brine_system::{Reader, System, Writer};

pub trait Reads {
    fn reader(&self) -> Reader;
}

pub trait Writes {
    fn writer(&self) -> Writer;
}

impl Reads for Context {
    fn reader(&self) -> Reader {
        system_of(self).reader(self.umask)
    }
}

impl Writes for ApplyContext<'_> {
    fn writer(&self) -> Writer {
        writer_of(self.context)
    }
}

impl Writes for ChangeContext {
    fn writer(&self) -> Writer {
        writer_of(self)
    }
}

/// Serves the one thing that a preview runs as it would a change: the command that a tree gives under `stateful` as
/// `test_name`, for test mode.
pub fn writer_for_test_name(context: &Context) -> Writer {
    writer_of(context)
}

#[allow(clippy::disallowed_methods, reason = "this is the one way to a writer")]
fn writer_of(context: &Context) -> Writer {
    system_of(context).writer(context.umask)
}

fn system_of(context: &Context) -> System {
    context.machine.system().and_then(|system| system.downcast_ref()).cloned().unwrap_or_default()
}
