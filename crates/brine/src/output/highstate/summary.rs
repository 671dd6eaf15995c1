//! The counts and the time under a host's states.

use super::run::State;
use crate::output::text::{Colour, Pen};

#[derive(Default)]
pub(super) struct Summary {
    succeeded: usize,
    failed: usize,
    held_back: usize,
    pub changed: usize,
    pub warned: usize,
    serial_milliseconds: f64,
    longest_parallel_milliseconds: f64,
}

impl Summary {
    pub fn count(&mut self, state: &State, changed: bool) {
        match state.result {
            Some(true) => self.succeeded += 1,
            Some(false) => self.failed += 1,
            None => self.held_back += 1,
        }
        self.changed += usize::from(changed);
        if state.fields.contains_key("__parallel__") {
            self.longest_parallel_milliseconds = self.longest_parallel_milliseconds.max(state.milliseconds());
        } else {
            self.serial_milliseconds += state.milliseconds();
        }
    }

    pub fn host_colour(&self) -> Colour {
        match self {
            Self { failed: 1.., .. } => Colour::Red,
            Self { held_back: 1.., .. } => Colour::BoldYellow,
            _ => Colour::Green,
        }
    }

    pub fn lines(&self, pen: Pen, host: &str, with_time: bool) -> Vec<String> {
        let largest = self.succeeded.max(self.failed).max(self.held_back).max(self.warned);
        let width = "Succeeded: ".len() + if largest == 0 { 0 } else { largest.to_string().len() };
        let rule = "-".repeat(width);
        let row = |colour, label: &str, count: usize| {
            pen.write(colour, &format!("{label}{count:>room$}", room = width - label.len()))
        };
        let mut lines = vec![
            pen.write(Colour::Cyan, &format!("\nSummary for {host}\n{rule}")),
            row(Colour::Green, "Succeeded: ", self.succeeded + self.held_back) + &self.change_counts(pen),
            row(if self.failed > 0 { Colour::Red } else { Colour::Cyan }, "Failed: ", self.failed),
        ];
        if self.warned > 0 {
            lines.push(row(Colour::BoldRed, "Warnings: ", self.warned));
        }
        let total = self.succeeded + self.failed + self.held_back;
        lines.push(pen.write(Colour::Cyan, &format!("{rule}\nTotal states run: {total:>room$}", room = width - 7)));
        if with_time {
            let time = self.serial_milliseconds + self.longest_parallel_milliseconds;
            let (time, unit) = if time > 999.0 { (time / 1000.0, "s") } else { (time, "ms") };
            lines.push(pen.write(Colour::Cyan, &format!("Total run time: {time:>room$.3} {unit}", room = width - 5)));
        }
        lines
    }

    fn change_counts(&self, pen: Pen) -> String {
        let counts: Vec<_> =
            [(Colour::BoldYellow, "unchanged", self.held_back), (Colour::Green, "changed", self.changed)]
                .into_iter()
                .filter(|&(_, _, count)| count > 0)
                .map(|(colour, label, count)| pen.write(colour, &format!("{label}={count}")))
                .collect();
        if counts.is_empty() { String::new() } else { format!(" ({})", counts.join(", ")) }
    }
}
