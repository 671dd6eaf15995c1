//! What a C library would provide, for one thread on x86_64 Linux.
#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};
use core::arch::{asm, global_asm};
use core::panic::PanicInfo;
use core::ptr;

pub const STDOUT: usize = 1;
const STDERR: usize = 2;
const SYS_WRITE: usize = 1;
const SYS_MMAP: usize = 9;
const SYS_EXIT: usize = 60;
const ENOSPC: isize = 28;
const EDQUOT: isize = 122;
const PROT_READ_WRITE: usize = 3;
const MAP_PRIVATE_ANONYMOUS: usize = 0x22;

global_asm!(
    ".globl _start, memcpy, memmove, memset",
    "_start: and rsp, -16; call {main}",
    "memcpy: mov rax, rdi; mov rcx, rdx; rep movsb; ret",
    // Backwards, where the target begins inside the source.
    "memmove: mov rax, rdi; sub rax, rsi; cmp rax, rdx; jae memcpy",
    "mov rax, rdi; mov rcx, rdx; lea rsi, [rsi + rdx - 1]; lea rdi, [rdi + rdx - 1]; std; rep movsb; cld; ret",
    "memset: mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret",
    main = sym crate::main,
);

/// Gives a negative `errno` on failure.
///
/// # Safety
/// The arguments have to suit the call.
unsafe fn system_call(number: usize, [first, second, third, fourth, fifth, sixth]: [usize; 6]) -> isize {
    let answer;
    // SAFETY: these are the registers of the kernel's convention, and the two that it overwrites.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => answer,
            in("rdi") first, in("rsi") second, in("rdx") third, in("r10") fourth, in("r8") fifth, in("r9") sixth,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    answer
}

pub fn write_all(descriptor: usize, mut bytes: &[u8]) -> Result<(), &'static str> {
    while !bytes.is_empty() {
        // SAFETY: the kernel only reads the slice.
        match unsafe { system_call(SYS_WRITE, [descriptor, bytes.as_ptr() as usize, bytes.len(), 0, 0, 0]) } {
            written @ 1.. => bytes = &bytes[written as usize..],
            fault if -fault == ENOSPC => return Err("No space left on device"),
            fault if -fault == EDQUOT => return Err("Disk quota exceeded"),
            _ => return Err("the runner cannot be written"),
        }
    }
    Ok(())
}

pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: it touches no memory.
        unsafe { system_call(SYS_EXIT, [status, 0, 0, 0, 0, 0]) };
    }
}

pub fn fail(cause: &str) -> ! {
    let _ = write_all(STDERR, cause.as_bytes());
    exit(1)
}

#[panic_handler]
fn on_panic(_: &PanicInfo<'_>) -> ! {
    fail("out of memory")
}

/// The decoder allocates once, so each allocation gets pages of its own and keeps them.
struct Pages;

#[global_allocator]
static ALLOCATOR: Pages = Pages;

// SAFETY: a fresh mapping is the caller's alone, and is aligned to a page.
unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: with no address given, the mapping replaces nothing.
        let address =
            unsafe { system_call(SYS_MMAP, [0, layout.size(), PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, usize::MAX, 0]) };
        if address < 0 || layout.align() > 4096 { ptr::null_mut() } else { address as *mut u8 }
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
