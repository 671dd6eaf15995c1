//! Separates a runner's output from whatever else is written to the same channel. A login script can leave a process
//! behind that prints at any time.
//!
//! The runner cuts its frames into packets: a tag, a big-endian `u16`, and that many bytes. The kernel writes a
//! packet in one piece, so other output can land only between two packets, where the master drops it.

use std::io::{self, Write};

/// No text holds these bytes. The first occurs only once, so a search never has to step back.
const TAG: [u8; 6] = *b"\xffbrn\xfe\x01";
const HEADER_SIZE: usize = TAG.len() + 2;
/// This is `PIPE_BUF`, the most that a pipe takes in one piece.
const PACKET_SIZE: usize = 4096;

/// Writes everything as packets.
pub struct Writer<W>(pub W);

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(payload) = bytes.chunks(PACKET_SIZE - HEADER_SIZE).next() else { return Ok(0) };
        self.0.write_all(&[&TAG[..], &(payload.len() as u16).to_be_bytes(), payload].concat())?;
        Ok(payload.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Takes the packets' contents out of a stream that arrives in pieces of any size.
#[derive(Default)]
pub struct Filter {
    /// How many bytes of the next header have arrived.
    header: usize,
    /// How many bytes of the current packet are still to come.
    left: usize,
}

impl Filter {
    pub fn feed(&mut self, mut bytes: &[u8], contents: &mut Vec<u8>) {
        while let [byte, rest @ ..] = bytes {
            if self.header == HEADER_SIZE {
                let (payload, rest) = bytes.split_at(self.left.min(bytes.len()));
                contents.extend_from_slice(payload);
                (self.left, bytes) = (self.left - payload.len(), rest);
                self.header = if self.left == 0 { 0 } else { HEADER_SIZE };
                continue;
            }
            match TAG.get(self.header) {
                Some(expected) if expected == byte => self.header += 1,
                Some(_) => self.header = usize::from(*byte == TAG[0]),
                None => (self.header, self.left) = (self.header + 1, self.left << 8 | usize::from(*byte)),
            }
            bytes = rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_between_packets_is_dropped_wherever_the_stream_is_cut() {
        let message = [&TAG[..], b"data"].concat().repeat(1000);
        let (mut writer, mut rest) = (Writer(b"3 updates\n".to_vec()), &message[..]);
        while !rest.is_empty() {
            rest = &rest[writer.write(rest).unwrap()..];
            writer.0.extend(b"caf\xc3\xa9\n\xffbr\xff");
        }
        for size in [1, 2, 7, 4096, 100_000] {
            let (mut filter, mut contents) = (Filter::default(), Vec::new());
            writer.0.chunks(size).for_each(|piece| filter.feed(piece, &mut contents));
            assert_eq!(contents, message, "in pieces of {size}");
        }
    }
}
