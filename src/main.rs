//! The `hlslkit` command.

fn main() -> std::process::ExitCode {
    hlslkit::cli::main()
}
