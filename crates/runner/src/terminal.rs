//! Frames under a terminal, which has no end of input, merges stderr into stdout, and may not pass every byte.
//! Each way they travel as lines of `MARKER:BASE64`; one with no data ends the input. `brine-thin` has the other end.

use std::io::{self, BufRead, BufReader, Cursor, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Streams;

/// Keeps a line under the 4096 bytes that a terminal will hold.
const CHUNK: usize = 2850;

pub fn wrap(Streams { input, output }: Streams, marker: &str) -> Streams {
    let prefix = format!("{marker}:");
    let input = Decoder { lines: BufReader::new(input), prefix: prefix.clone(), decoded: Cursor::default() };
    Streams { input: Box::new(input), output: Box::new(Encoder { output, prefix }) }
}

struct Decoder<R> {
    lines: R,
    prefix: String,
    decoded: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut line = String::new();
            self.lines.read_line(&mut line)?;
            let data = line.trim_end().strip_prefix(&self.prefix).unwrap_or_default();
            self.decoded = Cursor::new(BASE64_STANDARD.decode(data).map_err(io::Error::other)?);
        }
        self.decoded.read(buffer)
    }
}

struct Encoder<W> {
    output: W,
    prefix: String,
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(chunk) = bytes.chunks(CHUNK).next() else { return Ok(0) };
        // One write, so that stderr cannot land inside the line.
        self.output.write_all(format!("{}{}\n", self.prefix, BASE64_STANDARD.encode(chunk)).as_bytes())?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
