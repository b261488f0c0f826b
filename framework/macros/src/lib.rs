//! The `#[job]` attribute of Windlass. Use it through the `windlass` crate, which re-exports it.

mod expand;
mod function;
mod options;
mod values;

use proc_macro::TokenStream;

/// Makes a function a job.
///
/// Owned parameters are the payload, a JSON object keyed by their names, less a leading `_`.
/// `#[serde(..)]` on one passes through. References are injected: `&JobContext`, or state that the worker was
/// given. A plain `fn` runs on the blocking pool. It returns nothing, or a `Result` such as `JobResult<T>`.
///
/// The function becomes a constructor that takes the payload and gives a `Job<T>`, and `send_email` also
/// makes the payload's type, `SendEmailJob`. Without a body, as in `#[job] pub fn resize(key: String) -> u64;`,
/// it only declares the job, so that producers need not link its handler.
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `name = ".."` | The name under which jobs are stored | the function's name |
/// | `aliases = [".."]` | Former names, whose jobs it still runs | |
/// | `queue = ".."` | The queue | `default` |
/// | `old_queues = [".."]` | Former queues, which are still drained | |
/// | `retries = 5` | How many runs may follow the first | 20 |
/// | `backoff = "5s"` | A fixed wait between attempts | n⁴ s after attempt n |
/// | `backoff(exponential = "1s", max = "1h")` | A wait that doubles; `max` is optional | |
/// | `backoff = my_backoff` | A `fn(attempt: u32) -> Duration` | |
/// | `timeout = "30s"` | The limit on one run | 10 min |
/// | `implements = api::ResizeJob` | Supplies the handler of a declared job, which gives the name and queue | |
///
/// Every backoff is lengthened by a random part of up to a quarter.
#[proc_macro_attribute]
pub fn job(options: TokenStream, function: TokenStream) -> TokenStream {
    let expansion = || expand::job(&options::Options::parse(options.into())?, &syn::parse(function)?);
    expansion().unwrap_or_else(syn::Error::into_compile_error).into()
}
