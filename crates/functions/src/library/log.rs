//! `log.*`: messages from templates, for brine's own log.

use brine_value::Value;

use crate::{Function, arguments, functions};

arguments! {
    struct Entry {
        message: Value,
    }
}

macro_rules! at {
    ($level:ident) => {
        |context: &crate::Context, Entry { message }| {
            // A host's grains can end up in a message, and must not reach a terminal as control codes.
            tracing::$level!("{}: {}", context.id, without_controls(&message));
            Ok(true)
        }
    };
}

pub const FUNCTIONS: &[Function] = functions! {
    /// Logs a message at the debug level.
    "log.debug" => at!(debug), Bare;
    /// Logs a message at the info level.
    "log.info" => at!(info), Bare;
    /// Logs a warning.
    "log.warning" => at!(warn), Bare;
    /// Logs an error.
    "log.error" => at!(error), Bare;
    /// The same as `log.error`.
    "log.critical" => at!(error), Bare;
    /// The same as `log.error`.
    "log.exception" => at!(error), Bare;
};

fn without_controls(message: &Value) -> String {
    message.to_string().replace(|c: char| c.is_control() && !['\n', '\t'].contains(&c), "\u{fffd}")
}
