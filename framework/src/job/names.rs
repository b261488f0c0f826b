use crate::error::{Error, quoted};

const MAX_NAME_BYTES: usize = 200;

/// Checks a queue name or a namespace, which become parts of keys.
pub(crate) fn check_key_part(what: &str, name: &str) -> Result<(), Error> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "bad {what} {}: use 1 to {MAX_NAME_BYTES} of A-Z, a-z, 0-9, `_`, `.` and `-`",
        quoted(name)
    )))
}

pub(crate) fn check_job_name(name: &str) -> Result<(), Error> {
    check_name("job name", name)
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "bad {what} {}: use 1 to {MAX_NAME_BYTES} bytes, with no control characters",
        quoted(name)
    )))
}
