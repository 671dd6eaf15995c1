//! `--stream`: a line for each state as it ends, and for each line that a command prints.

use brine_store::event::Event;

use super::wording::{self, Fate};
use crate::cli::masking::presentable;
use crate::output::{Colour, Pen};

pub fn lines(pen: Pen, event: &Event) -> Option<String> {
    match event {
        Event::Output { host, is_stderr, text } => {
            let margin =
                pen.write(Colour::Grey, &format!("{} {}", wording::one_line(host), if *is_stderr { '!' } else { '|' }));
            Some(presentable(text).lines().map(|line| format!("{margin} {line}\n")).collect())
        }
        Event::StateFinished { host, tag, result } => {
            let (host, fate) = (wording::one_line(host), Fate::of_state(result));
            let (colour, word) = fate.word();
            let time = wording::time(wording::duration_of(result));
            let mut lines = format!("{host}: {} {} in {time}\n", wording::state(tag), pen.write(colour, word));
            if fate == Fate::Failed {
                lines.extend(wording::cause(&result.clone().into()).iter().map(|line| format!("{host}:     {line}\n")));
            }
            Some(lines)
        }
        _ => None,
    }
}
