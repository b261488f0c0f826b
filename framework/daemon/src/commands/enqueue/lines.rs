//! Reads JSON Lines, in bounded memory.

use std::io::{BufRead, BufReader, Read};

use crate::failure::Failure;
use crate::input::{as_text, decoded};
use crate::values::show_size;

/// Room for the spaces around a payload of the largest size.
const SLACK: u64 = 4096;

pub(super) struct Lines {
    reader: Box<dyn BufRead>,
    buffer: Vec<u8>,
    number: u64,
    max_payload: usize,
}

impl Lines {
    pub(super) fn new(bytes: impl Read + 'static, max_payload: usize) -> Self {
        Self { reader: Box::new(BufReader::new(decoded(bytes))), buffer: Vec::new(), number: 0, max_payload }
    }

    /// The number of the line that was read last, counting from 1.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// The next line, trimmed, so a blank one is empty.
    pub(super) fn next(&mut self) -> Result<Option<&str>, Failure> {
        self.buffer.clear();
        self.number += 1;
        let limit = SLACK.saturating_add(self.max_payload as u64);
        let read = self.reader.by_ref().take(limit).read_until(b'\n', &mut self.buffer);
        let length = read.map_err(|error| Failure::bad_input(format!("cannot read it: {error}")))?;
        if length == 0 {
            return Ok(None);
        }
        if self.buffer.trim_ascii_start().starts_with(b"[") {
            return Err(Failure::bad_input(
                "this is a JSON array; write one object a line, as `jq -c '.[]'` does",
            ));
        }
        if self.buffer.windows(3).any(|bytes| bytes == b"}\r{") {
            return Err(Failure::bad_input("the lines end in a bare CR; save the file with LF or CRLF"));
        }
        if length as u64 == limit && !self.buffer.ends_with(b"\n") {
            return Err(Failure::bad_input(format!(
                "the line is longer than the payload limit of {}; pass a reference to the data, \
                 or raise --max-payload",
                show_size(self.max_payload)
            )));
        }
        let text = as_text(&self.buffer).map_err(Failure::bad_input)?;
        // Files that were joined with `cat` have a byte-order mark at each seam.
        Ok(Some(text.trim_start_matches('\u{feff}').trim()))
    }
}
