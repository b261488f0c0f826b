use windlass::job;

#[job(redact = ["pasword"])]
async fn misspelt(password: String) {}

#[job(redact = "card", unique = "{card.number}")]
async fn in_a_key(card: String) {}

#[job(redact = "card")]
async fn flattened(#[serde(flatten)] card: String) {}

#[job]
fn declared(token: String);

#[job(implements = DeclaredJob, redact = "token")]
async fn on_the_handler(token: String) {}

#[job(unique, redact = "pin")]
async fn in_a_digest(user: String, pin: String) {}

fn main() {}
