use std::process::ExitCode;

fn main() -> ExitCode {
    eprintln!("brine: this build has no commands");
    ExitCode::FAILURE
}
