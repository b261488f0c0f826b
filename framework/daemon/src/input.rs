//! Reads text files as editors save them.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Decodes what a byte-order mark announces. Other bytes pass unchanged, for [`as_text`] to judge.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(crate) fn as_text(line: &[u8]) -> Result<&str, &'static str> {
    // Neither JSON nor TOML allows a NUL, and UTF-16 without its mark is full of them.
    let text = str::from_utf8(line).ok().filter(|text| !text.contains('\0'));
    text.ok_or("the text is not UTF-8; save the file as UTF-8")
}
