fn main() -> std::process::ExitCode {
    brine::cli::main(std::env::args_os().collect())
}
