//! Builds the static runner and packs it as the thin archive. Packs the agent too.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libdeflater::{CompressionLvl, Compressor};
use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNNER: &str = "brine-runner";
const PACKED_RUNNER: &str = "runner.deflate";
/// Fixed, so that one agent always gives one archive; and not zero, which tar warns of.
const MODIFIED: u64 = 1_000_000_000;
/// Gives a debug build the runner of a release build.
const OPTIMISE_VARIABLE: &str = "BRINE_OPTIMISE_THIN";

/// How a program is compiled: a profile of the workspace, and what a profile cannot say.
struct Recipe {
    package: &'static str,
    features: &'static str,
    profile: &'static str,
    /// One on each line.
    flags: &'static str,
}

const QUICK: Recipe =
    Recipe { package: RUNNER, features: "", profile: "runner-dev", flags: "-Ctarget-feature=+crt-static" };
const OPTIMISED: Recipe =
    Recipe { package: RUNNER, features: "", profile: "runner", flags: include_str!("runner.flags") };
const BARE: Recipe = Recipe {
    package: "brine-unpacker",
    features: "program",
    profile: "unpacker",
    flags: "-Ctarget-feature=+crt-static\n-Crelocation-model=static\n-Clink-arg=-nostdlib",
};

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    println!("cargo::rerun-if-env-changed={OPTIMISE_VARIABLE}");
    let is_optimised = env::var("PROFILE")? == "release" || env::var_os(OPTIMISE_VARIABLE).is_some();

    let runner = build(&workspace, &out, if is_optimised { &OPTIMISED } else { &QUICK })?;
    for input in inputs(&workspace, &runner)?.into_iter().chain([workspace.join("crates/unpacker")]) {
        println!("cargo::rerun-if-changed={}", input.display());
    }

    let program = fs::read(&runner)?;
    let level = if is_optimised { CompressionLvl::best() } else { CompressionLvl::fastest() };
    let archive = self_extracting(&workspace, &out, &program, level)?;
    let digest = hex::encode(Sha256::digest(&archive));
    fs::write(out.join("thin"), archive)?;
    println!("cargo::rustc-env=THIN_SHA256={digest}");
    println!("cargo::rustc-env=RUNNER_SIZE={}", program.len());

    let agent = workspace.join("shim/agent");
    println!("cargo::rerun-if-changed={}", agent.display());
    fs::write(out.join("agent.tar.gz"), gzip(&tar_of(python_files(&agent)?)?, CompressionLvl::best())?)?;
    Ok(())
}

/// A program that writes `runner` to its standard output. The script does that anywhere, but takes longer.
fn self_extracting(workspace: &Path, out: &Path, runner: &[u8], level: CompressionLvl) -> Result<Vec<u8>> {
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        let mut compressor = Compressor::new(level);
        let mut packed = vec![0; compressor.deflate_compress_bound(runner.len())];
        let length = compressor.deflate_compress(runner, &mut packed)?;
        fs::write(out.join(PACKED_RUNNER), &packed[..length])?;
        match build(workspace, out, &BARE) {
            Ok(unpacker) => return Ok(fs::read(unpacker)?),
            // Another compiler may want more of a C library than it has.
            Err(error) => println!("cargo::warning={error}, so hosts will unpack the thin with gzip"),
        }
    }
    Ok([include_bytes!("../../shim/unpack.sh"), &gzip(runner, level)?[..]].concat())
}

fn python_files(folder: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "py") {
            files.insert(path.strip_prefix(folder)?.to_owned(), fs::read(&path)?);
        }
    }
    Ok(files)
}

fn build(workspace: &Path, out: &Path, Recipe { package, features, profile, flags }: &Recipe) -> Result<PathBuf> {
    let (link_flags, flags): (Vec<_>, Vec<_>) =
        flags.lines().filter(|line| line.starts_with('-')).partition(|flag| flag.starts_with("-Clink-arg"));
    let target = env::var("TARGET")?;
    // The outer build has its target folder locked. This one is outside OUT_DIR, so that check, clippy and build share it.
    let folder = out.ancestors().find(|folder| folder.ends_with("build")).unwrap_or(out).join(RUNNER);
    let status = Command::new(env::var("CARGO")?)
        .current_dir(workspace)
        .args(["rustc", "--package", package, "--bin", package, "--features", features])
        .args(["--profile", profile, "--target", &target])
        .arg("--target-dir")
        .arg(&folder)
        .arg("--")
        .args(link_flags)
        // Cargo sets this variable for build scripts, and it overrides RUSTFLAGS.
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env("PACKED_RUNNER", out.join(PACKED_RUNNER))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(format!("building {package} failed ({status})").into());
    }
    Ok(folder.join(target).join(profile).join(package))
}

/// The sources that Cargo lists beside the runner, and the manifests that govern them.
fn inputs(workspace: &Path, runner: &Path) -> Result<BTreeSet<PathBuf>> {
    let rule = fs::read_to_string(runner.with_extension("d"))?;
    let (_, sources) = rule.split_once(": ").ok_or("the runner's dependency file has no rule")?;
    let sources = sources.replace("\\ ", "\0");
    let mut inputs = BTreeSet::from([workspace.join("Cargo.lock")]);
    for source in sources.split_whitespace().map(|source| workspace.join(source.replace('\0', " "))) {
        let folders = source.ancestors().take_while(|folder| folder.starts_with(workspace));
        inputs.extend(folders.map(|folder| folder.join("Cargo.toml")).filter(|manifest| manifest.exists()));
        inputs.insert(source);
    }
    Ok(inputs)
}

fn tar_of(files: BTreeMap<PathBuf, Vec<u8>>) -> Result<Vec<u8>> {
    let mut header = tar::Header::new_ustar();
    header.set_mode(0o700);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFIED);
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, &content[..])?;
    }
    Ok(archive.into_inner()?)
}

fn gzip(bytes: &[u8], level: CompressionLvl) -> Result<Vec<u8>> {
    let mut compressor = Compressor::new(level);
    let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
    let length = compressor.gzip_compress(bytes, &mut packed)?;
    packed.truncate(length);
    Ok(packed)
}
