fn main() -> std::process::ExitCode {
    wavegauge::run_command_line()
}
