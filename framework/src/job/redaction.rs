//! Hides the arguments that `#[job(redact = ..)]` names.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

const MASK: &str = "[redacted]";
/// A shorter value would match all over a message, and show itself by the gaps that it left.
const SHORTEST_SCRUBBED: usize = 3;

type Arguments<'a> = BTreeMap<String, &'a RawValue>;

/// A payload in which the named arguments cannot be told apart is hidden whole.
pub(crate) fn redacted(payload: &[u8], names: &[impl AsRef<str>]) -> Vec<u8> {
    let mask = serde_json::value::to_raw_value(MASK).expect("a string is JSON");
    let Ok(mut arguments) = serde_json::from_slice::<Arguments>(payload) else { return mask.get().into() };
    for name in names {
        if let Some(value) = arguments.get_mut(name.as_ref()) {
            *value = &mask;
        }
    }
    serde_json::to_vec(&arguments).expect("they were read from JSON")
}

/// Masks each string and number of the named arguments, as it stands and as Rust or JSON would quote it.
pub(crate) fn scrubbed(mut message: String, payload: &[u8], names: &[impl AsRef<str>]) -> String {
    if names.is_empty() {
        return message;
    }
    let arguments = serde_json::from_slice::<Arguments>(payload).unwrap_or_default();
    let mut secrets = Vec::new();
    for value in names.iter().filter_map(|name| arguments.get(name.as_ref())) {
        add_spellings(&serde_json::from_str(value.get()).unwrap_or_default(), &mut secrets);
    }
    // Longest first, or a part of one secret could be masked and leave the rest.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in secrets.iter().filter(|secret| secret.len() >= SHORTEST_SCRUBBED && !MASK.contains(*secret))
    {
        message = message.replace(secret, MASK);
    }
    message
}

fn add_spellings(value: &Value, spellings: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
            spellings.extend([text.clone(), unquoted(format!("{text:?}")), unquoted(value.to_string())]);
            // A `DeadJob` has its arguments as text.
            if let Ok(inner @ Value::Object(_)) = serde_json::from_str(text) {
                add_spellings(&inner, spellings);
            }
        }
        Value::Number(number) => spellings.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| add_spellings(item, spellings)),
        Value::Object(fields) => fields.values().for_each(|field| add_spellings(field, spellings)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAYLOAD: &[u8] = br#"{"card":{"pin":4711,"owner":"a \"b\"\n"},"total":18446744073709551616}"#;

    #[test]
    fn the_other_arguments_keep_their_bytes() {
        assert_eq!(
            redacted(PAYLOAD, &["card", "absent"]),
            br#"{"card":"[redacted]","total":18446744073709551616}"#
        );
        assert_eq!(redacted(br#"{"card":"47"#, &["card"]), br#""[redacted]""#);
    }

    #[test]
    fn a_value_is_masked_however_deep_it_is_and_however_it_is_quoted() {
        let message = format!("pin 4711 of {0} ({0:?}) refused", "a \"b\"\n");
        assert_eq!(
            scrubbed(message, PAYLOAD, &["card"]),
            r#"pin [redacted] of [redacted] ("[redacted]") refused"#
        );
    }
}
