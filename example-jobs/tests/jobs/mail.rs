use example_jobs::{Mailer, SendWelcomeEmailJob, send_welcome_email};
use lettre::message::Mailbox;
use mail_parser::{Message, MessageParser};
use tempfile::TempDir;
use windlass::Job;
use windlass::testing::TestContext;

use crate::rig::{HOUR, done, harness, permanent_error};
use crate::smtp_mock::SmtpMock;

fn sender() -> Mailbox {
    "Harbour <hello@example.com>".parse().unwrap()
}

async fn over_smtp(verdicts: &'static [&'static str]) -> (TestContext, SmtpMock) {
    let smtp = SmtpMock::start(verdicts).await;
    (TestContext::new().state(Mailer::smtp(sender(), &smtp.url).unwrap()), smtp)
}

fn welcome(name: &str) -> Job<()> {
    send_welcome_email("ada@example.com".into(), name.into())
}

fn parse(text: &str) -> Message<'_> {
    MessageParser::new().parse(text).unwrap()
}

#[tokio::test]
async fn a_message_is_written_to_a_new_folder_under_its_job_id() {
    let dir = TempDir::new().unwrap();
    let folder = dir.path().join("outbox");
    let id = done(&mut TestContext::new().state(Mailer::folder(sender(), &folder)), welcome("Zoë")).await;

    let text = std::fs::read_to_string(folder.join(format!("{id}.eml"))).unwrap();
    let message = parse(&text);
    assert_eq!(message.from().unwrap().first().unwrap().address(), Some("hello@example.com"));
    assert_eq!(message.to().unwrap().first().unwrap().address(), Some("ada@example.com"));
    assert_eq!(message.subject(), Some("Welcome, Zoë"));
    assert!(message.body_text(0).unwrap().starts_with("Hello Zoë,"));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test]
async fn a_name_cannot_add_a_header_or_a_recipient() {
    let names = [
        "Ada\r\nBcc: eve@example.com",
        "Eve <eve@example.com>, Ada",
        r#"Ada\" <eve@example.com>, "Ada"#,
        "=?utf-8?q?Eve?=",
        "阿达 \0",
    ];
    let (mut context, smtp) = over_smtp(&["250 OK"; 5]).await;
    for name in names {
        done(&mut context, welcome(name)).await;

        let mail = smtp.received().pop().unwrap();
        let message = parse(&mail.text);
        let to: Vec<_> = message.to().unwrap().iter().map(|mailbox| mailbox.address()).collect();
        assert_eq!(mail.recipients, ["<ada@example.com>"], "{name:?}");
        assert_eq!(to, [Some("ada@example.com")], "{name:?}");
        assert_eq!(message.bcc(), None, "{name:?}");
        let printable = name.replace(char::is_control, " ").replace("=?", "= ?");
        assert_eq!(message.subject().unwrap().trim(), format!("Welcome, {}", printable.trim()));
    }
}

#[tokio::test]
async fn a_bad_address_is_not_retried() {
    let (mut context, smtp) = over_smtp(&["250 OK"]).await;
    for to in ["", "ada", "ada@example.com, eve@example.com", "ada@example.com\r\nBcc: eve@example.com"] {
        let error = permanent_error(&mut context, send_welcome_email(to.into(), "Ada".into())).await;
        assert!(error.contains("is not an email address"), "{error}");
    }
    assert!(smtp.received().is_empty());
}

#[tokio::test]
async fn a_permanent_refusal_is_not_retried() {
    let (mut context, _smtp) = over_smtp(&["550 No such mailbox"]).await;
    let error = permanent_error(&mut context, welcome("Ada")).await;
    assert!(error.contains("No such mailbox"), "{error}");
}

#[tokio::test]
async fn a_passing_refusal_is_retried_with_the_same_message_id() {
    let smtp = SmtpMock::start(&["451 Try later", "530 Sign in first", "250 OK"]).await;
    let harness = harness::<SendWelcomeEmailJob>(Mailer::smtp(sender(), &smtp.url).unwrap()).await;
    let id = harness.client().enqueue(welcome("Ada")).await.unwrap().id().clone();
    assert_eq!(harness.run_for(HOUR).await.done, 1);

    let sent: Vec<_> =
        smtp.received().iter().map(|mail| parse(&mail.text).message_id().unwrap().to_owned()).collect();
    assert_eq!(sent, vec![format!("{id}@example.com"); 3]);
}

#[test]
fn a_bad_smtp_url_is_refused_without_its_password() {
    for url in ["http://ada:hunter2@mail.example.com", "smtp://ada:hunter2@mail.example.com:port"] {
        let error = Mailer::smtp(sender(), url).err().unwrap();
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
}
