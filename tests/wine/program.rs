//! The start of a program, which a library must not link since it calls `main`. See `startup.rs`.

#![no_std]

unsafe extern "system" {
    fn _DllMainCRTStartup(module: usize, reason: u32, reserved: usize) -> i32;
    fn main(count: i32, arguments: usize) -> i32;
    fn exit(status: i32) -> !;
}

/// It runs the initialisers as a library does. Rust's `std` asks Windows for the arguments itself.
#[unsafe(no_mangle)]
unsafe extern "C" fn mainCRTStartup() -> ! {
    const PROCESS_ATTACH: u32 = 1;
    unsafe {
        _DllMainCRTStartup(0, PROCESS_ATTACH, 0);
        exit(main(0, 0))
    }
}
