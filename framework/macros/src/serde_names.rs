//! The keys that `#[serde(..)]` gives an argument.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Lit, Meta};

use crate::function::Field;

/// The key that a payload should have for it.
pub(crate) fn key(field: &Field) -> String {
    let renamed = values_of(field, &["rename"]).and_then(|mut names| names.pop());
    renamed.unwrap_or_else(|| field.name.unraw().to_string())
}

/// `None` if the argument is flattened, and so has no key.
pub(crate) fn values_of(field: &Field, options: &[&str]) -> Option<Vec<String>> {
    let lists = field.attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::List(list) if list.path.is_ident("serde") => Some(list.tokens.clone()),
        _ => None,
    });
    let (mut names, mut option) = (Vec::new(), String::new());
    for token in lists.flatten() {
        match token {
            TokenTree::Ident(ident) if ident == "flatten" => return None,
            TokenTree::Ident(ident) => option = ident.to_string(),
            token if options.contains(&&*option) => names.extend(strings_in(token.into())),
            _ => {}
        }
    }
    Some(names)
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
