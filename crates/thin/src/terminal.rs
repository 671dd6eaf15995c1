//! The runner's stream under a terminal, which has no end of input, merges stderr into stdout, and may not pass every
//! byte. Each way, data travels as lines of `MARKER:BASE64`; one with no data ends the runner's input.

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_transport::{Channel, ChannelReader, ChannelWriter, Process};
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

/// Keeps a line under the 4096 bytes that a terminal will hold.
const CHUNK: usize = 2850;
const LINE_LIMIT: u64 = 64 << 10;
const BUFFER: usize = 256 << 10;

/// A channel that carries plain bytes.
pub(crate) fn unwrap(Channel { reader, writer, process }: Channel, marker: &str) -> Channel {
    let (plain_reader, decoded) = io::duplex(BUFFER);
    let (plain_writer, to_encode) = io::duplex(BUFFER);
    tokio::spawn(decode(reader, decoded, format!("{marker}:"), process.clone()));
    tokio::spawn(encode(to_encode, writer, format!("{marker}:")));
    Channel { reader: BufReader::new(plain_reader), writer: plain_writer, process }
}

async fn encode(mut plain: DuplexStream, mut terminal: ChannelWriter, prefix: String) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK];
    loop {
        let length = plain.read(&mut chunk).await?;
        terminal.write_all(format!("{prefix}{}\n", BASE64_STANDARD.encode(&chunk[..length])).as_bytes()).await?;
        if length == 0 {
            return Ok(());
        }
    }
}

async fn decode(
    mut terminal: ChannelReader,
    mut plain: DuplexStream,
    prefix: String,
    process: Process,
) -> io::Result<()> {
    let mut line = Vec::new();
    while (&mut terminal).take(LINE_LIMIT).read_until(b'\n', &mut line).await? > 0 {
        let text = String::from_utf8_lossy(&line);
        let (stderr, data) = text.rsplit_once(&prefix).unwrap_or((&text, ""));
        if !stderr.is_empty() {
            process.push_stderr(stderr.as_bytes());
        }
        let Ok(data) = BASE64_STANDARD.decode(data.trim_end()) else {
            process.push_stderr(b"the terminal garbled the runner's output\n");
            break;
        };
        // Hanging up would signal the runner, so what nobody reads any more is dropped.
        let _ = plain.write_all(&data).await;
        line.clear();
    }
    Ok(())
}
