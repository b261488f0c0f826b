use windlass::job;

#[job(singleton = "order:{order}")]
async fn unknown_argument(order_id: u64) {}

#[job(singleton = "{pool}")]
async fn state_in_a_key(pool: &u8) {}

#[job(unique = "{day")]
async fn unclosed(day: String) {}

#[job(unique = "day}")]
async fn unopened(day: String) {}

#[job(unique = "{day:>5}")]
async fn formatted(day: String) {}

#[job(unique = "{a}{b}")]
async fn no_separator(a: String, b: String) {}

#[job(singleton = "")]
async fn empty() {}

#[job(singleton, concurrency = 2)]
async fn two_gates() {}

#[job(singleton(orderd))]
async fn misspelt() {}

#[job(singleton(ordered = false))]
async fn ordered_with_a_value() {}

#[job(concurrency(key = "{tenant}"))]
async fn no_limit(tenant: u64) {}

#[job(concurrency = 0)]
async fn zero_limit() {}

#[job(unique(window = "1h", debounce = "5s"))]
async fn window_and_debounce() {}

#[job(rate(limit = 5))]
async fn no_period() {}

#[job(rate = "5/s")]
async fn rate_as_text() {}

#[job(priority = "urgent")]
async fn unknown_priority() {}

#[job]
fn declared();

#[job(implements = DeclaredJob, unique)]
async fn limit_on_the_handler() {}

fn main() {}
