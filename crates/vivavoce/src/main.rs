fn main() -> std::process::ExitCode {
    vivavoce::run_command_line()
}
