use mimalloc::{MiMalloc, sys::mi_option_arena_purge_immediate_size};

/// It asks for huge pages, which spare a short run most of its page faults.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Freed blocks of this size go back to the system at once. Kept, they take a large function past the memory bound.
const RETURN_FROM_KIB: std::ffi::c_long = 8192;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mi_option_arena_purge_immediate_size, RETURN_FROM_KIB);
    wavegauge::run_command_line()
}
