#![deny(unused_must_use)]

#[windlass::job]
async fn send_email() {}

fn main() {
    send_email();
}
