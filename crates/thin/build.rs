//! Packs the agent.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../shim/agent");
    let file = fs::File::create(Path::new(&env::var("OUT_DIR")?).join("agent.tar.gz"))?;
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    for entry in fs::read_dir("../../shim/agent")? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "py") {
            archive.append_path_with_name(entry.path(), entry.file_name())?;
        }
    }
    archive.into_inner()?.finish()?;
    Ok(())
}
