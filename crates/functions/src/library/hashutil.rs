//! `hashutil.*`: digests, signatures and base64. Most are Salt's filters under another name.

use brine_jinja::{Object, apply_filter, digest};
use brine_value::Value;

use crate::arguments::FromArgument;
use crate::{Context, Function, Result, arguments, fail, functions};

/// The width of a line of base64 in MIME.
const LINE_WIDTH: usize = 76;

pub const FUNCTIONS: &[Function] = functions! {
    /// A digest in hexadecimal.
    "hashutil.digest" => |_, Digest { instr, checksum }| Ok(digest(&checksum, &instr.0)?), Bare;
    /// The MD5 digest in hexadecimal.
    "hashutil.md5_digest" => |_, Text { instr }| Ok(digest("md5", &instr.0)?), Bare;
    /// The SHA-256 digest in hexadecimal.
    "hashutil.sha256_digest" => |_, Text { instr }| Ok(digest("sha256", &instr.0)?), Bare;
    /// The SHA-512 digest in hexadecimal.
    "hashutil.sha512_digest" => |_, Text { instr }| Ok(digest("sha512", &instr.0)?), Bare;
    /// Base64 on one line.
    "hashutil.base64_b64encode" => |_, Text { instr }| instr.filter("base64_encode", []), Bare;
    /// Base64 in lines of 76 characters.
    "hashutil.base64_encodestring" => encode_in_lines, Bare;
    /// What a base64 text stands for.
    "hashutil.base64_b64decode" => |_, Text { instr }| instr.filter("base64_decode", []), Bare;
    /// The same as `hashutil.base64_b64decode`.
    "hashutil.base64_decodestring" => |_, Text { instr }| instr.filter("base64_decode", []), Bare;
    /// The HMAC-SHA256 in hexadecimal.
    "hashutil.hmac_compute" => |_, args: Sign| args.string.filter("hmac_compute", [args.shared_secret]), Bare;
    /// Whether this is the HMAC-SHA256, in base64.
    "hashutil.hmac_signature" => verify, Bare;
    /// Whether this is GitHub's `sha256=...` signature.
    "hashutil.github_signature" => verify_github, Bare;
};

arguments! {
    struct Text {
        instr: Data,
    }

    struct Digest {
        instr: Data,
        checksum: String = "md5".into(),
    }

    struct Sign {
        string: Data,
        shared_secret: Data,
    }

    struct Verify {
        string: Data,
        shared_secret: Data,
        challenge_hmac: String,
    }
}

/// Binary data, or text in UTF-8.
pub struct Data(pub Vec<u8>);

impl FromArgument for Data {
    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Bytes(bytes) => Ok(Self(bytes)),
            text => String::from_argument(text).map(|text| Self(text.into_bytes())),
        }
    }
}

impl Data {
    pub fn filter<const N: usize>(self, name: &str, args: [Self; N]) -> Result<Value> {
        let positional = args.iter().map(|data| Object::bytes(&data.0)).collect();
        let args = brine_jinja::Args { positional, keywords: Vec::new() };
        Ok(apply_filter(name, &Object::bytes(&self.0), args)?.to_value()?)
    }
}

fn encode_in_lines(_: &Context, Text { instr }: Text) -> Result<String> {
    let line = |bytes: &[u8]| Ok(format!("{}\n", Data(bytes.to_vec()).filter("base64_encode", [])?));
    instr.0.chunks(LINE_WIDTH / 4 * 3).map(line).collect()
}

fn verify(_: &Context, args: Verify) -> Result<Value> {
    args.string.filter("hmac", [args.shared_secret, Data(args.challenge_hmac.into_bytes())])
}

fn verify_github(_: &Context, args: Verify) -> Result<bool> {
    let Some(claimed) = args.challenge_hmac.strip_prefix("sha256=") else {
        fail!("brine checks only signatures that start with 'sha256='");
    };
    Ok(args.string.filter("hmac_compute", [args.shared_secret])?.as_str() == Some(claimed))
}
