//! The `thalweg` command.

fn main() -> std::process::ExitCode {
    thalweg_cli::run_command(std::env::args_os()).into()
}
