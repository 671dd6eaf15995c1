//! A host's output under `--stream`. It arrives in pieces and leaves in whole lines, so that no secret is cut in two.

use std::collections::HashMap;

use super::Recorder;
use brine_store::event::Event;

/// A longer line is left out. Cutting it could show half a secret.
const LONGEST_LINE: usize = 64 << 10;
const MOST_STREAMS: usize = 256;
/// What one host can make the master hold for a reader that is slow.
const ALLOWANCE: usize = 16 << 20;
/// Counts against the allowance for each piece, however small.
const PIECE_COST: usize = 128;
const LEFT_OUT: &[u8] = b"[a line of more than 64 KiB is left out]\n";

#[derive(Default)]
pub struct LiveOutput {
    /// By process, and by whether it is standard error.
    streams: HashMap<(u32, bool), Lines>,
    used: usize,
}

impl LiveOutput {
    /// Empty `bytes` end their stream.
    pub fn take(&mut self, recorder: &Recorder, host: &str, pid: u32, is_stderr: bool, bytes: &[u8]) {
        if let Some(event) = self.event(host, pid, is_stderr, bytes) {
            recorder.record(event);
        }
    }

    /// After a gap, what is held and what comes next are both pieces of lines.
    pub fn interrupt(&mut self) {
        self.streams.values_mut().for_each(|lines| *lines = Lines { is_skipping: true, ..Lines::default() });
    }

    fn event(&mut self, host: &str, pid: u32, is_stderr: bool, bytes: &[u8]) -> Option<Event> {
        if self.used > ALLOWANCE {
            return None;
        }
        self.used += bytes.len() + PIECE_COST;
        if self.used > ALLOWANCE || self.streams.len() > MOST_STREAMS {
            *self = Self { streams: HashMap::new(), used: usize::MAX };
            let message = "there is too much output to stream; the rest comes with the result".into();
            return Some(Event::Notice { host: host.into(), message });
        }
        let whole = match bytes {
            [] => self.streams.remove(&(pid, is_stderr))?.end(),
            _ => self.streams.entry((pid, is_stderr)).or_default().add(bytes),
        };
        let text = String::from_utf8_lossy(&whole).into_owned();
        (!text.is_empty()).then(|| Event::Output { host: host.into(), is_stderr, text })
    }
}

#[derive(Default)]
struct Lines {
    unfinished: Vec<u8>,
    /// Until the next line starts.
    is_skipping: bool,
    follows_return: bool,
}

impl Lines {
    /// The lines that `bytes` complete, each with a line feed. A carriage return ends one too, as in a progress bar.
    fn add(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut whole = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.follows_return => {}
                b'\n' | b'\r' if self.is_skipping => self.is_skipping = false,
                b'\n' | b'\r' => whole.extend(self.unfinished.drain(..).chain([b'\n'])),
                _ if self.is_skipping => {}
                _ if self.unfinished.len() == LONGEST_LINE => {
                    whole.extend(LEFT_OUT);
                    (self.unfinished, self.is_skipping) = (Vec::new(), true);
                }
                _ => self.unfinished.push(byte),
            }
            self.follows_return = byte == b'\r';
        }
        whole
    }

    fn end(mut self) -> Vec<u8> {
        if self.unfinished.is_empty() { Vec::new() } else { self.add(b"\n") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(output: &mut LiveOutput, pieces: &[(u32, &[u8])]) -> Vec<String> {
        let text = |event| match event {
            Event::Output { text, .. } | Event::Notice { message: text, .. } => text,
            other => panic!("{other:?}"),
        };
        pieces.iter().filter_map(|&(pid, bytes)| output.event("web", pid, false, bytes)).map(text).collect()
    }

    #[test]
    fn each_command_gives_whole_lines_wherever_its_pieces_end() {
        let pieces: &[(u32, &[u8])] =
            &[(1, b"caf\xc3"), (2, b"10%\r"), (1, b"\xa9\n\nla"), (2, b"\n20%\r"), (1, b"st"), (1, b""), (2, b"")];
        assert_eq!(texts(&mut LiveOutput::default(), pieces), ["10%\n", "café\n\n", "20%\n", "last\n"]);
    }

    #[test]
    fn no_part_of_an_endless_or_broken_line_is_shown() {
        let (mut output, long) = (LiveOutput::default(), vec![b'x'; LONGEST_LINE]);
        let shown = texts(&mut output, &[(1, &long), (1, &long), (1, b"x\nnext\nhalf a sec")]);
        assert_eq!(shown, [str::from_utf8(LEFT_OUT).unwrap(), "next\n"]);
        output.interrupt();
        assert_eq!(texts(&mut output, &[(1, b"ret\nafter\n")]), ["after\n"]);
    }

    #[test]
    fn a_flood_of_lines_or_of_commands_ends_in_one_notice() {
        let lines = texts(&mut LiveOutput::default(), &vec![(1, &b"\n"[..]); 200_000]);
        assert_eq!(lines.len(), ALLOWANCE / (PIECE_COST + 1) + 1);
        let commands: Vec<_> = (0..1000).map(|pid| (pid, &b"x"[..])).collect();
        assert_eq!(texts(&mut LiveOutput::default(), &commands), lines[lines.len() - 1..]);
    }
}
