//! The `fleetsim` program.

fn main() -> std::process::ExitCode {
    fleetsim::__main()
}
