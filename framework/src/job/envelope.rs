//! A job as Redis stores it: its id on a line, `name value` lines, an empty line, and the payload.
//!
//! Scripts change single lines by plain text search, so the lines that they do not know, and the payload,
//! pass through untouched. `store/lua/lib/envelope.lua` is their side of this file.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use super::{JobFailure, Priority, Serial};

#[derive(Debug)]
pub(crate) struct Envelope {
    bytes: Vec<u8>,
    payload_start: usize,
    name: Range<usize>,
    /// Whether any line but `job` is present. Most jobs have none, and skip every search.
    has_extras: bool,
    pub(crate) serial: Serial,
}

impl Envelope {
    /// Gives the bytes back if they are not an envelope.
    pub(crate) fn parse(bytes: Vec<u8>) -> Result<Self, Vec<u8>> {
        let read_head = || {
            let (serial, lines) = bytes.split_at_checked(Serial::LENGTH)?;
            let name_start = bytes.len() - lines.strip_prefix(b"\njob ")?.len();
            let mut line_ends =
                memchr::memchr_iter(b'\n', &bytes[name_start..]).map(|end| name_start + end).peekable();
            let name_end = *line_ends.peek()?;
            let head_end = line_ends.find(|end| bytes.get(end + 1) == Some(&b'\n'))?;
            str::from_utf8(&bytes[name_start..head_end]).ok()?;
            Some((Serial::parse(serial)?, name_start..name_end, head_end))
        };
        let Some((serial, name, head_end)) = read_head() else { return Err(bytes) };
        Ok(Self { bytes, payload_start: head_end + 2, has_extras: name.end < head_end, name, serial })
    }

    pub(crate) fn name(&self) -> &str {
        self.text(self.name.clone())
    }

    pub(crate) fn payload(&self) -> &[u8] {
        &self.bytes[self.payload_start..]
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The payload's encoding, when it is not JSON.
    pub(crate) fn encoding(&self) -> Option<&str> {
        self.values("enc").next().filter(|&encoding| encoding != "json")
    }

    /// Features without which a process must not run the job.
    pub(crate) fn needs(&self) -> Option<&str> {
        self.values("needs").next()
    }

    pub(crate) fn attempts(&self) -> u32 {
        self.number("attempts").unwrap_or(0)
    }

    pub(crate) fn crashes(&self) -> u32 {
        self.number("crashes").unwrap_or(0)
    }

    /// When the job was first due. It is absent while the job is in its first entry, whose id tells.
    pub(crate) fn first_due_ms(&self) -> Option<u64> {
        self.number("at")
    }

    pub(crate) fn retries(&self) -> Option<u32> {
        self.number("retries")
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.number("timeout").map(Duration::from_millis)
    }

    pub(crate) fn backoff(&self) -> Option<Duration> {
        self.number("backoff").map(Duration::from_millis)
    }

    pub(crate) fn gate(&self) -> Option<&str> {
        self.values("gate").next()
    }

    pub(crate) fn unique_key(&self) -> Option<&str> {
        self.values("unique").next()
    }

    pub(crate) fn rate(&self) -> Option<&str> {
        self.values("rate").next()
    }

    pub(crate) fn priority(&self) -> Option<Priority> {
        Some(Priority::parse(self.values("priority").next()?).unwrap_or_default())
    }

    /// The `key` of a raw entry, which becomes a unique key once a worker knows the handler's scope.
    pub(crate) fn raw_key(&self) -> Option<String> {
        serde_json::from_str(self.values("key").next()?).ok()
    }

    /// The arguments that its producer wanted hidden from operators.
    pub(crate) fn redacted_names(&self) -> Vec<String> {
        self.values("redact").next().and_then(|names| serde_json::from_str(names).ok()).unwrap_or_default()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Starts on a copy with more lines.
    pub(crate) fn extend(&self) -> EnvelopeWriter {
        EnvelopeWriter(self.bytes[..self.payload_start - 1].into())
    }

    pub(crate) fn failures(&self) -> Vec<JobFailure> {
        self.values("error").filter_map(JobFailure::parse).collect()
    }

    fn number<N: std::str::FromStr>(&self, field: &'static str) -> Option<N> {
        self.values(field).next()?.parse().ok()
    }

    fn values(&self, field: &'static str) -> impl Iterator<Item = &str> {
        let extras = self.has_extras.then(|| self.text(self.name.end..self.payload_start).split('\n'));
        extras.into_iter().flatten().filter_map(move |line| line.strip_prefix(field)?.strip_prefix(' '))
    }

    fn text(&self, range: Range<usize>) -> &str {
        str::from_utf8(&self.bytes[range]).expect("the head was checked when it was parsed")
    }
}

/// Writes a new envelope. No name or value may hold a line break.
pub(crate) struct EnvelopeWriter(Vec<u8>);

impl EnvelopeWriter {
    pub(crate) fn new(serial: Serial, name: &str, payload_size: usize) -> Self {
        let mut bytes = Vec::with_capacity(Serial::LENGTH + name.len() + payload_size + 8);
        for part in [&serial.text()[..], b"\njob ", name.as_bytes(), b"\n"] {
            bytes.extend_from_slice(part);
        }
        Self(bytes)
    }

    pub(crate) fn field(mut self, name: &str, value: Option<impl Display>) -> Self {
        if let Some(value) = value {
            writeln!(self.0, "{name} {value}").expect("a Vec takes any write");
        }
        self
    }

    pub(crate) fn payload(mut self, payload: &[u8]) -> Vec<u8> {
        self.0.push(b'\n');
        self.0.extend_from_slice(payload);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_written_is_read(name in "\\PC{1,20}", retries: Option<u32>, tail: Vec<u8>) {
            let (serial, payload) = (Serial::next(), [b"\n\nretries 1\n\n", &tail[..]].concat());
            let writer = EnvelopeWriter::new(serial, &name, 0).field("retries_later", Some(9));
            let envelope = Envelope::parse(writer.field("retries", retries).payload(&payload)).unwrap();
            prop_assert_eq!((envelope.serial, envelope.name()), (serial, name.as_str()));
            prop_assert_eq!((envelope.retries(), envelope.payload()), (retries, &payload[..]));
        }

        #[test]
        fn damaged_bytes_are_given_back_or_read_without_a_panic(place in 0..60usize, byte: u8) {
            let writer = EnvelopeWriter::new(Serial::next(), "é", 0).field("error", Some("1 1 panic \"no\""));
            let mut bytes = writer.payload(b"{\"a\":1}");
            bytes[place] = byte;
            match Envelope::parse(bytes.clone()) {
                Ok(envelope) => prop_assert!(envelope.failures().len() <= 1 && bytes.ends_with(envelope.payload())),
                Err(returned) => prop_assert_eq!(returned, bytes),
            }
        }
    }
}
