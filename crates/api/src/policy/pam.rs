//! The `pam` back end. The library is loaded when first needed, so that brine builds and runs without it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use brine_functions::{Error, Result, fail};
use libloading::Library;

const SUCCESS: c_int = 0;
const BUFFER_ERROR: c_int = 5;
const PROMPT_ECHO_OFF: c_int = 1;
const DISALLOW_EMPTY_PASSWORD: c_int = 1;
/// The item for a function that PAM calls in place of sleeping after a failure.
const FAIL_DELAY: c_int = 10;

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    answer: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *const c_char) -> c_int,
    password: *const c_char,
}

type Step = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

struct Pam {
    start: unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut *mut c_void) -> c_int,
    set_item: unsafe extern "C" fn(*mut c_void, c_int, *const c_void) -> c_int,
    authenticate: Step,
    check_account: Step,
    end: Step,
    _library: Library,
}

static PAM: LazyLock<Result<Pam>> = LazyLock::new(|| {
    // SAFETY: the types are those of <security/pam_appl.h>, and the library stays loaded beside its functions.
    let load = || unsafe {
        let library = Library::new("libpam.so.0")?;
        Ok::<_, libloading::Error>(Pam {
            start: *library.get("pam_start")?,
            set_item: *library.get("pam_set_item")?,
            authenticate: *library.get("pam_authenticate")?,
            check_account: *library.get("pam_acct_mgmt")?,
            end: *library.get("pam_end")?,
            _library: library,
        })
    };
    load().map_err(|cause| Error::during("cannot load libpam.so.0", cause))
});

/// Gives the password to each prompt for a secret, and nothing to any other message.
unsafe extern "C" fn answer(
    count: c_int,
    messages: *const *const Message,
    out: *mut *mut Response,
    password: *const c_char,
) -> c_int {
    let count = usize::try_from(count).unwrap_or(0);
    // SAFETY: PAM passes `count` messages and our own password. It frees the responses and their texts with `free`.
    unsafe {
        let responses = libc::calloc(count, size_of::<Response>()).cast::<Response>();
        if responses.is_null() {
            return BUFFER_ERROR;
        }
        for index in (0..count).filter(|&index| (**messages.add(index)).style == PROMPT_ECHO_OFF) {
            (*responses.add(index)).text = libc::strdup(password);
        }
        *out = responses;
    }
    SUCCESS
}

/// The daemon slows failures itself, without holding one of the few places for checks.
extern "C" fn no_delay(_: c_int, _: libc::c_uint, _: *mut c_void) {}

pub fn check_presence() -> Result<()> {
    PAM.as_ref().map(drop).map_err(Error::clone)
}

/// Returns the user's field of `/etc/shadow`. It is empty for an account that is kept elsewhere, or if the daemon may not
/// read the file.
pub fn stored_password(user: &str) -> String {
    let shadow = std::fs::read("/etc/shadow").unwrap_or_default();
    let field = |line: &str| Some(line.strip_prefix(user)?.strip_prefix(':')?.split(':').next()?.to_owned());
    String::from_utf8_lossy(&shadow).lines().find_map(field).unwrap_or_default()
}

/// Tells whether the account may be used, and whether the password is right if one is given.
pub fn verify(service: &str, user: &str, password: Option<&str>) -> Result<bool> {
    let pam = PAM.as_ref().map_err(Error::clone)?;
    let authenticates = password.is_some();
    let (Ok(name), Ok(user), Ok(password)) =
        (CString::new(service), CString::new(user), CString::new(password.unwrap_or_default()))
    else {
        return Ok(false);
    };
    let (conversation, mut handle) = (Conversation { answer, password: password.as_ptr() }, ptr::null_mut());
    // SAFETY: the strings and the conversation outlive the handle, which is used only between its start and its end.
    unsafe {
        if (pam.start)(name.as_ptr(), user.as_ptr(), &raw const conversation, &raw mut handle) != SUCCESS {
            fail!("PAM cannot start the service '{service}'");
        }
        (pam.set_item)(handle, FAIL_DELAY, no_delay as *const c_void);
        let mut status = if authenticates { (pam.authenticate)(handle, DISALLOW_EMPTY_PASSWORD) } else { SUCCESS };
        if status == SUCCESS {
            status = (pam.check_account)(handle, DISALLOW_EMPTY_PASSWORD);
        }
        (pam.end)(handle, status);
        Ok(status == SUCCESS)
    }
}
