//! `brine manuals`: the man pages and the shells' completions, made from the commands' own definitions.

use std::path::{Path, PathBuf};
use std::{fs, io};

use brine_functions::Fault;
use clap::{Arg, ArgMatches, Command, ValueHint, value_parser};
use clap_complete::Shell;

pub const NAME: &str = "manuals";
const FOLDER: &str = "FOLDER";

/// Where each shell looks, under a `share` folder.
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "brine"),
    (Shell::Fish, "fish/vendor_completions.d", "brine.fish"),
    (Shell::Zsh, "zsh/site-functions", "_brine"),
];

pub fn command() -> Command {
    let folder = Arg::new(FOLDER).required(true).value_parser(value_parser!(PathBuf)).value_hint(ValueHint::DirPath);
    Command::new(NAME)
        .about("Writes the man pages, and completions for bash, fish and zsh")
        .arg(folder.help("A `share` folder"))
        .after_help("Example:\n  brine manuals ~/.local/share")
}

pub fn write(program: Command, matches: &ArgMatches) -> Result<(), Fault> {
    let share = matches.get_one::<PathBuf>(FOLDER).cloned().unwrap_or_default();
    let mut program = program.disable_help_subcommand(true);
    write_in(&share.join("man/man1"), |folder| clap_mangen::generate_to(program.clone(), folder))?;
    for (shell, folder, name) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut program, "brine", &mut script);
        write_in(&share.join(folder), |folder| fs::write(folder.join(name), script))?;
    }
    Ok(())
}

fn write_in(folder: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), Fault> {
    let written = fs::create_dir_all(folder).and_then(|()| write(folder));
    written.map_err(|cause| Fault::new(format!("cannot write in {}: {cause}", folder.display())))
}
