//! Reads the TOML file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::catalog::{self, Setting};
use super::given::{Entry, Given, Source};
use crate::failure::Failure;
use crate::input::{as_text, decoded};
use crate::suggest::closest;

const MAX_BYTES: u64 = 1 << 20;

/// No error quotes a line of the file, which may hold a password.
pub(super) fn add_file(given: &mut Given, path: &Path) -> Result<(), Failure> {
    let text = read(path)?;
    let place = |offset: usize| {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        format!("{} line {line}", path.display())
    };
    let table = DeTable::parse(&text).map_err(|error| {
        let place = error.span().map_or_else(|| path.display().to_string(), |span| place(span.start));
        Failure::bad_input(format!("{place}: not valid TOML: {}", error.message()))
    })?;
    for (key, value) in table.get_ref() {
        let (place, value) = (place(key.span().start), value.get_ref());
        let mistake = |mistake: String| Failure::bad_input(format!("{place}: {mistake}"));
        let setting = setting_of(key.get_ref(), value).map_err(mistake)?;
        let texts = texts_of(setting, value).map_err(mistake)?;
        given.add(setting, Entry { source: Source::File, label: format!("{place}: {}", setting.key), texts });
    }
    Ok(())
}

fn read(path: &Path) -> Result<String, Failure> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let length = File::open(path)
        .and_then(|file| decoded(file).take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::bad_input(format!("cannot read the settings in {name}: {error}")))?;
    if length as u64 > MAX_BYTES {
        return Err(Failure::bad_input(format!("{name} is over 1 MiB, so it is not a file of settings")));
    }
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').zip(1..).map(|(line, number)| {
        as_text(line).map_err(|mistake| Failure::bad_input(format!("{name} line {number}: {mistake}")))
    });
    lines.collect()
}

fn setting_of(key: &str, value: &DeValue<'_>) -> Result<&'static Setting, String> {
    let settings = || catalog::ALL.iter().filter(|setting| setting.key != catalog::CONFIG.key);
    if let Some(setting) = settings().find(|setting| setting.key == key) {
        return Ok(setting);
    }
    let keys = || settings().map(|setting| setting.key);
    Err(match closest(key, keys()) {
        _ if value.is_table() => {
            format!("[{key}] is not known; settings go at the top of the file, in no table")
        }
        Some(meant) => format!("{key} is not a setting; did you mean {meant}?"),
        None => format!("{key} is not a setting; the settings are {}", keys().collect::<Vec<_>>().join(", ")),
    })
}

fn texts_of(setting: &Setting, value: &DeValue<'_>) -> Result<Vec<String>, String> {
    let texts = match value {
        DeValue::Array(items) if setting.is_list => {
            items.iter().map(|item| text_of(item.get_ref())).collect()
        }
        DeValue::Boolean(is_on) if setting.is_switch() => Some(vec![is_on.to_string()]),
        single => text_of(single).map(|text| vec![text]),
    };
    let wanted = if setting.is_list { "an array of strings" } else { "a string or a whole number" };
    texts.ok_or_else(|| format!("{} takes {wanted}, not this {}", setting.key, value.type_str()))
}

fn text_of(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).ok().map(|number| number.to_string())
        }
        _ => None,
    }
}
