//! Decompresses a tar archive, by what its first bytes say.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

type Input = BufReader<File>;

/// In KiB. `xz -9` needs 65 MiB.
const LZMA_MEMORY_LIMIT: u32 = 256 << 10;

pub fn decompress(file: File) -> io::Result<Box<dyn Read>> {
    let mut input = BufReader::with_capacity(64 << 10, file);
    Ok(match input.fill_buf()? {
        [0x1f, 0x8b, ..]
        | [b'B', b'Z', b'h', b'1'..=b'9', ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Box::new(Streams(Stream::next(input)?)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(input, true)),
        [b'L', b'Z', b'I', b'P', 0 | 1, ..] => Box::new(lzma_rust2::LzipReader::new(input)),
        [0x5d, 0, 0, ..] => Box::new(lzma_rust2::LzmaReader::new_mem_limit(input, LZMA_MEMORY_LIMIT, None)?),
        [0x1f, 0x9d, ..] => return Err(io::Error::other("brine does not support the format of `compress`")),
        _ => Box::new(input),
    })
}

enum Stream {
    Gzip(Box<flate2::bufread::GzDecoder<Input>>),
    Bzip2(bzip2::bufread::BzDecoder<Input>),
    Zstd(Box<StreamingDecoder<Input, FrameDecoder>>),
}

impl Stream {
    /// Returns `None` at the end, and at what starts no stream, such as the zeros that fill a tape's last block.
    fn next(mut input: Input) -> io::Result<Option<Self>> {
        // zstd has frames that hold no data, with their length after four bytes.
        while let Some(0x50..=0x5f) = input.fill_buf()?.first() {
            let mut header = [[0; 4]; 2];
            input.read_exact(header.as_flattened_mut())?;
            input.seek_relative(u32::from_le_bytes(header[1]).into())?;
        }
        Ok(match input.fill_buf()?.first() {
            Some(0x1f) => Some(Self::Gzip(flate2::bufread::GzDecoder::new(input).into())),
            Some(b'B') => Some(Self::Bzip2(bzip2::bufread::BzDecoder::new(input))),
            Some(0x28) => Some(Self::Zstd(StreamingDecoder::new(input).map_err(io::Error::other)?.into())),
            _ => None,
        })
    }
}

/// Reads one compressed stream after another.
struct Streams(Option<Stream>);

impl Read for Streams {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = match &mut self.0 {
                Some(Stream::Gzip(stream)) => stream.read(buffer)?,
                Some(Stream::Bzip2(stream)) => stream.read(buffer)?,
                Some(Stream::Zstd(stream)) => stream.read(buffer)?,
                None => return Ok(0),
            };
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            self.0 = match self.0.take() {
                Some(Stream::Gzip(stream)) => Stream::next(stream.into_inner())?,
                Some(Stream::Bzip2(stream)) => Stream::next(stream.into_inner())?,
                Some(Stream::Zstd(stream)) => {
                    let (input, frame) = stream.into_parts();
                    if frame.get_checksum_from_data().is_some_and(|sum| Some(sum) != frame.get_calculated_checksum()) {
                        return Err(io::Error::other("its zstd checksum is wrong"));
                    }
                    Stream::next(input)?
                }
                None => None,
            };
        }
    }
}
