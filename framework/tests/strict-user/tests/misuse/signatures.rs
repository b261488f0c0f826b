use windlass::job;

#[job]
struct NotAFunction;

struct Mailer;

impl Mailer {
    #[job]
    async fn method(&self) {}
}

#[job]
async fn generic<T>(value: T) {}

#[job]
async unsafe fn not_safe() {}

#[job]
const fn constant() {}

#[job]
fn returns_a_future() -> impl Future<Output = ()> {}

#[job]
async fn borrowed_text(to: &str) {}

#[job]
async fn borrowed_list(ids: &[u64]) {}

#[job]
async fn borrowed_path(file: &std::path::Path) {}

#[job]
async fn mutable_state(mailer: &mut Mailer) {}

#[job]
async fn lasting_state(mailer: &'static Mailer) {}

#[job]
async fn opaque_state(mailer: &impl Send) {}

#[job]
async fn opaque_argument(to: impl Into<String>) {}

#[job]
async fn owned_context(ctx: windlass::JobContext) {}

#[job]
async fn pattern((x, y): (u8, u8)) {}

#[job]
async fn serde_on_state(#[serde(default)] mailer: &Mailer) {}

#[job]
fn declared_with_state(mailer: &Mailer);

fn main() {}
