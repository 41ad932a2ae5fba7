//! Stands in for the static part of Microsoft's C runtime, which no package registry has. Wine brings all the rest.
//!
//! This is what programs and libraries share.

#![no_std]

use core::arch::global_asm;
use core::ffi::c_void;

type Initialiser = Option<unsafe extern "C" fn()>;

// The linker sorts the parts of a section by name, so these enclose the initialisers and the thread-local data.
global_asm!(
    r#"
    .section .CRT$XCA,"dr"
    .globl first_initialiser
    first_initialiser: .quad 0
    .section .CRT$XCZ,"dr"
    .globl last_initialiser
    last_initialiser: .quad 0
    .section .CRT$XLA,"dr"
    before_callbacks: .quad 0
    .section .CRT$XLZ,"dr"
    .quad 0
    .section .tls,"dw"
    tls_start: .quad 0
    .section .tls$ZZZ,"dw"
    tls_end: .quad 0

    .section .rdata,"dr"
    .p2align 3
    .globl _tls_used, "??_7type_info@@6B@"
    _tls_used: .quad tls_start, tls_end, _tls_index, before_callbacks + 8, 0
    "??_7type_info@@6B@": .quad 0

    .data
    .globl _tls_index, _fltused
    _tls_index: .long 0
    _fltused: .long 0

    .section .drectve,"yn"
    .ascii " /DEFAULTLIB:program /DEFAULTLIB:ucrtbase /DEFAULTLIB:ntdll /INCLUDE:_tls_used"
    "#
);

unsafe extern "C" {
    static first_initialiser: Initialiser;
    static last_initialiser: Initialiser;
    fn _initterm(first: *const Initialiser, last: *const Initialiser);
}

#[unsafe(no_mangle)]
unsafe extern "system" fn _DllMainCRTStartup(_: *mut c_void, reason: u32, _: *mut c_void) -> i32 {
    const PROCESS_ATTACH: u32 = 1;
    if reason == PROCESS_ATTACH {
        unsafe { _initterm(&raw const first_initialiser, &raw const last_initialiser) };
    }
    1
}
