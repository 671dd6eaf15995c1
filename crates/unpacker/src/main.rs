//! Writes the runner to standard output, in under half the time that a host's `gzip` takes.
//!
//! `PACKED_RUNNER` names the runner as a raw deflate stream. That has no checksum, since the shim checks the whole
//! program's hash. There is no C library, which would add 700 kB to the thin.
#![no_std]
#![no_main]

mod bare;

use zlib_rs::{Inflate, InflateFlush, Status};

static PACKED: &[u8] = include_bytes!(env!("PACKED_RUNNER"));
const WINDOW_BITS: u8 = 15;
const DAMAGED: &str = "it is damaged";

fn unpack() -> Result<(), &'static str> {
    let (mut stream, mut block) = (Inflate::new(false, WINDOW_BITS), [0; 256 * 1024]);
    loop {
        let (rest, before) = (&PACKED[stream.total_in() as usize..], stream.total_out());
        let status = stream.decompress(rest, &mut block, InflateFlush::NoFlush).map_err(|_| DAMAGED)?;
        bare::write_all(bare::STDOUT, &block[..(stream.total_out() - before) as usize])?;
        match status {
            Status::Ok => {}
            Status::StreamEnd => return Ok(()),
            Status::BufError => return Err(DAMAGED),
        }
    }
}

extern "C" fn main() -> ! {
    match unpack() {
        Ok(()) => bare::exit(0),
        Err(cause) => bare::fail(cause),
    }
}
