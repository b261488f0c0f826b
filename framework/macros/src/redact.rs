//! The option `redact`.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Error, Lit, LitStr, Meta, Result};

use crate::function::{Field, Function};
use crate::options::Options;
use crate::template;
use crate::values::{Strings, value};

/// Takes one name, or a list.
pub(crate) fn parse(meta: &ParseNestedMeta) -> Result<Vec<LitStr>> {
    let example = r#"redact = ["password"]"#;
    if meta.input.peek2(LitStr) {
        Ok(vec![value(meta, example)?])
    } else {
        Ok(value::<Strings>(meta, example)?.0)
    }
}

/// Every key under which the payload may hold one of the named arguments.
pub(crate) fn payload_keys(options: &Options, function: &Function) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for name in options.redact.iter().flatten() {
        let field = template::argument(&name.value(), function)
            .map_err(|message| Error::new(name.span(), message))?;
        let uses_it = |key: &&LitStr| template::arguments(key, function).any(|used| used.name == field.name);
        if let Some(key) = options.limits.templates().find(uses_it) {
            let message =
                format!("operators see this key, so it cannot hold the redacted `{}`", name.value());
            return Err(Error::new(key.span(), message));
        }
        keys.push(field.name.unraw().to_string());
        keys.extend(other_names(field).map_err(|message| Error::new(name.span(), message))?);
    }
    Ok(keys)
}

/// The values of `rename` and `alias` in `#[serde(..)]`.
fn other_names(field: &Field) -> std::result::Result<Vec<String>, &'static str> {
    let lists = field.attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::List(list) if list.path.is_ident("serde") => Some(list.tokens.clone()),
        _ => None,
    });
    let (mut names, mut option) = (Vec::new(), String::new());
    for token in lists.flatten() {
        match token {
            TokenTree::Ident(ident) if ident == "flatten" => {
                return Err("a flattened argument has no key to redact");
            }
            TokenTree::Ident(ident) => option = ident.to_string(),
            token if option == "rename" || option == "alias" => names.extend(strings_in(token.into())),
            _ => {}
        }
    }
    Ok(names)
}

fn strings_in(tokens: TokenStream) -> Vec<String> {
    let strings = |token| match token {
        TokenTree::Group(group) => strings_in(group.stream()),
        TokenTree::Literal(literal) => match Lit::new(literal) {
            Lit::Str(text) => vec![text.value()],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(strings).collect()
}
