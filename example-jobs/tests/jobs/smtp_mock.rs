use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// An SMTP server on loopback that keeps what it is sent.
pub(crate) struct SmtpMock {
    pub(crate) url: String,
    received: Arc<Mutex<Vec<Mail>>>,
    _task: JoinSet<()>,
}

#[derive(Clone, Default)]
pub(crate) struct Mail {
    pub(crate) recipients: Vec<String>,
    pub(crate) text: String,
}

impl SmtpMock {
    /// Takes one message for each of `verdicts`, and answers it with that line.
    pub(crate) async fn start(verdicts: &'static [&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("smtp://{}", listener.local_addr().unwrap());
        let received = Arc::<Mutex<Vec<Mail>>>::default();
        let (inbox, mut task) = (received.clone(), JoinSet::new());
        task.spawn(async move {
            for verdict in verdicts {
                let (socket, _) = listener.accept().await.unwrap();
                // A client may hang up without QUIT.
                let _ = converse(socket, verdict, &inbox).await;
            }
        });
        Self { url, received, _task: task }
    }

    pub(crate) fn received(&self) -> Vec<Mail> {
        self.received.lock().unwrap().clone()
    }
}

async fn converse(mut socket: TcpStream, verdict: &str, inbox: &Mutex<Vec<Mail>>) -> io::Result<()> {
    let (input, mut output) = socket.split();
    let mut lines = BufReader::new(input).lines();
    let mut mail = Mail::default();
    output.write_all(b"220 mail.example.com\r\n").await?;
    while let Some(command) = lines.next_line().await? {
        mail.recipients.extend(command.strip_prefix("RCPT TO:").map(String::from));
        if command != "DATA" {
            output.write_all(b"250 OK\r\n").await?;
            continue;
        }
        output.write_all(b"354 Go on\r\n").await?;
        while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
            mail.text += &format!("{line}\r\n");
        }
        inbox.lock().unwrap().push(std::mem::take(&mut mail));
        output.write_all(format!("{verdict}\r\n").as_bytes()).await?;
    }
    Ok(())
}
