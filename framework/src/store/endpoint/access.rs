use std::path::{Path, PathBuf};

/// How to sign in and whom to trust. It has no `Debug`, so that it cannot be printed.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) redis: Credentials,
    pub(crate) sentinel: Credentials,
    pub(crate) tls_ca: Option<PathBuf>,
    pub(crate) tls_cert: Option<PathBuf>,
    pub(crate) tls_key: Option<PathBuf>,
    pub(crate) tls_server_name: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Password>,
}

#[derive(Clone)]
pub(crate) enum Password {
    Text(String),
    File(PathBuf),
}

impl Access {
    pub(super) fn or(self, weaker: Self) -> Self {
        Self {
            redis: self.redis.or(weaker.redis),
            sentinel: self.sentinel.or(weaker.sentinel),
            tls_ca: self.tls_ca.or(weaker.tls_ca),
            tls_cert: self.tls_cert.or(weaker.tls_cert),
            tls_key: self.tls_key.or(weaker.tls_key),
            tls_server_name: self.tls_server_name.or(weaker.tls_server_name),
        }
    }

    pub(super) fn mentions_tls(&self) -> bool {
        [&self.tls_ca, &self.tls_cert, &self.tls_key].into_iter().any(Option::is_some)
            || self.tls_server_name.is_some()
    }
}

impl Credentials {
    fn or(self, weaker: Self) -> Self {
        Self { username: self.username.or(weaker.username), password: self.password.or(weaker.password) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.username.is_none() && self.password.is_none()
    }

    /// A file is read for each connection, so that a rotated password needs no restart.
    pub(super) fn password(&self) -> Result<Option<String>, String> {
        match &self.password {
            // Without AUTH the name would be ignored. A `nopass` user takes any password.
            None => Ok(self.username.as_ref().map(|_| String::new())),
            Some(Password::Text(text)) => Ok(Some(text.clone())),
            Some(Password::File(path)) => {
                let text = read_text("password file", path)?;
                match text.trim().lines().collect::<Vec<_>>()[..] {
                    [password] => Ok(Some(password.into())),
                    _ => {
                        Err(format!("the password file {} must hold one line: the password", path.display()))
                    }
                }
            }
        }
    }
}

pub(super) fn read_text(what: &str, path: &Path) -> Result<String, String> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
        Err(error) => Err(format!("cannot read the {what} {} as text: {error}", path.display())),
    }
}
