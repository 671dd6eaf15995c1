//! The `hashutil.*` functions that read or write a file.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use brine_functions::{Args, ChangeContext, Context, Error, Result, Return, arguments};
use brine_system::fs::{OrCannot, Permissions};
use brine_value::Value;

use crate::handles::Writes;
use crate::registry::register_functions;
use crate::shared::arguments::UserPath;
use crate::shared::checksum::Algorithm;

register_functions! {
    /// A file's digest in hexadecimal.
    "hashutil.digest_file" => |_, DigestFile { infile, checksum }| Ok(checksum.of_file(&infile)?.to_string()), Bare;
    /// A file's content as base64, in lines of 76 characters.
    "hashutil.base64_encodefile" => encode, Bare;
    /// Writes what a base64 text stands for to a file.
    "hashutil.base64_decodefile" => decode, Changes;
}

arguments! {
    struct DigestFile {
        /// The file.
        infile: UserPath,
        /// The algorithm; by default, `md5`.
        checksum: Algorithm = Algorithm::Md5,
    }

    struct Encode {
        /// The file.
        fname: UserPath,
    }

    struct Decode {
        /// The base64 text.
        instr: String,
        /// The file.
        outfile: UserPath,
    }
}

fn encode(context: &Context, Encode { fname }: Encode) -> Result<Return> {
    let content = std::fs::read(&*fname).or_cannot("read", &fname)?;
    context.call("hashutil.base64_encodestring", Args::positional([Value::Bytes(content)]))
}

fn decode(context: &ChangeContext, Decode { instr, outfile }: Decode) -> Result<bool> {
    let content = BASE64.decode(instr.split_whitespace().collect::<String>());
    context.writer().write(
        &outfile,
        &content.map_err(|cause| Error::during("the text is not base64", cause))?,
        Permissions::default(),
    )?;
    Ok(true)
}
