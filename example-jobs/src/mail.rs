use std::path::PathBuf;

use anyhow::Context;
use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use windlass::{JobContext, JobError, JobId, job};

use crate::folder::write_atomically;
use crate::settings::setting;

/// Greets a new user by email.
#[job(queue = "mail", retries = 10, timeout = "1m")]
pub async fn send_welcome_email(
    to: String,
    name: String,
    mailer: &Mailer,
    ctx: &JobContext,
) -> anyhow::Result<()> {
    // The same arguments would fail in the same way on every retry.
    let message = welcome(&mailer.from, &to, &name, ctx.id()).map_err(JobError::permanent)?;

    match &mailer.delivery {
        Delivery::Folder(folder) => {
            let (folder, file) = (folder.clone(), format!("{}.eml", ctx.id()));
            tokio::task::spawn_blocking(move || write_atomically(&folder, &file, &message.formatted()))
                .await?
        }
        Delivery::Smtp(server) => match server.send(message).await {
            Ok(_) => Ok(()),
            // The codes 53x refuse the sign-in, which is no fault of this message and will be mended.
            Err(refusal) if refusal.status().is_some_and(|code| u16::from(code) / 10 == 53) => {
                Err(refusal.into())
            }
            Err(refusal) if refusal.is_permanent() => Err(JobError::permanent(refusal).into()),
            Err(error) => Err(error.into()),
        },
    }
}

fn welcome(from: &Mailbox, to: &str, name: &str, id: &JobId) -> anyhow::Result<Message> {
    let address: Address = to.trim().parse().with_context(|| format!("{to:?} is not an email address"))?;
    // In a header, a line break would start the next one, and `=?` a word that mail readers decode.
    let name = name.replace(char::is_control, " ").replace("=?", "= ?");
    let message = Message::builder()
        // The same on every run, which lets a mailbox drop a second copy.
        .message_id(Some(format!("<{id}@{}>", from.email.domain())))
        .envelope(Envelope::new(Some(from.email.clone()), vec![address.clone()])?)
        .from(from.clone())
        .to(Mailbox::new(Some(name.clone()), address))
        .subject(format!("Welcome, {name}"))
        .header(ContentType::TEXT_PLAIN)
        .body(format!("Hello {name},\n\nYour account is ready. We are glad to have you.\n"))?;
    Ok(message)
}

/// Who mail comes from, and where it goes.
pub struct Mailer {
    from: Mailbox,
    delivery: Delivery,
}

enum Delivery {
    Folder(PathBuf),
    Smtp(AsyncSmtpTransport<Tokio1Executor>),
}

impl Mailer {
    /// Reads `EXAMPLE_MAIL_FROM`, and `EXAMPLE_SMTP_URL` or else `EXAMPLE_MAIL_DIR`.
    pub fn from_env() -> anyhow::Result<Self> {
        let from = setting("EXAMPLE_MAIL_FROM")?.unwrap_or_else(|| "Windlass <hello@example.com>".into());
        let from = from.parse().with_context(|| format!("EXAMPLE_MAIL_FROM {from:?} is not an address"))?;
        match setting("EXAMPLE_SMTP_URL")? {
            Some(url) => Self::smtp(from, &url).context("EXAMPLE_SMTP_URL is not like smtps://HOST:PORT"),
            None => Ok(Self::folder(from, setting("EXAMPLE_MAIL_DIR")?.unwrap_or_else(|| "mail".into()))),
        }
    }

    /// Writes each message to `folder`, as `JOB_ID.eml`.
    pub fn folder(from: Mailbox, folder: impl Into<PathBuf>) -> Self {
        Self { from, delivery: Delivery::Folder(folder.into()) }
    }

    /// Sends through the server at an `smtp://` or `smtps://` URL.
    pub fn smtp(from: Mailbox, url: &str) -> anyhow::Result<Self> {
        let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url)?.build();
        Ok(Self { from, delivery: Delivery::Smtp(server) })
    }
}
