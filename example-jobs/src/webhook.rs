use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use reqwest::header::RETRY_AFTER;
use reqwest::{ClientBuilder, StatusCode, redirect};
use windlass::{JobContext, JobError, job};

/// A receiver cannot put a job off for longer than this at a time.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// Posts `event` to `url` as JSON.
#[job(queue = "webhooks", retries = 12, timeout = "30s", backoff(exponential = "1s", max = "1h"))]
pub async fn deliver_webhook(
    url: String,
    event: serde_json::Value,
    webhooks: &Webhooks,
    ctx: &JobContext,
) -> anyhow::Result<()> {
    // The key is the same on every run, which lets the receiver drop a second copy.
    let request = webhooks.http.post(url).header("Idempotency-Key", ctx.id().to_string()).json(&event);
    // Errors are stored and logged, and a URL may hold a password or a token.
    let response = match request.send().await.map_err(reqwest::Error::without_url) {
        Ok(response) => response,
        Err(error) if error.is_builder() => {
            return Err(JobError::permanent(anyhow!(error).context("the URL is not valid for HTTP")).into());
        }
        Err(error) => return Err(error.into()),
    };

    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let refusal = anyhow!("the receiver answered {status}");
    if !may_pass(status) {
        return Err(JobError::permanent(refusal).into());
    }
    let header = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    match header.and_then(|value| requested_wait(value, SystemTime::now())) {
        Some(wait) => Err(JobError::retry_after(wait, refusal).into()),
        None => Err(refusal),
    }
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// `Retry-After` holds a number of seconds or a date.
fn requested_wait(retry_after: &str, now: SystemTime) -> Option<Duration> {
    let wait = match retry_after.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(retry_after).ok()?.duration_since(now).unwrap_or_default(),
    };
    Some(wait.min(LONGEST_WAIT))
}

/// The HTTP client, whose connections all deliveries share.
pub struct Webhooks {
    http: reqwest::Client,
}

impl Webhooks {
    /// Goes through the proxy that `HTTP_PROXY` or `HTTPS_PROXY` names, if any.
    pub fn from_env() -> anyhow::Result<Self> {
        Self::build(ClientBuilder::new())
    }

    /// Never goes through a proxy.
    pub fn direct() -> anyhow::Result<Self> {
        Self::build(ClientBuilder::new().no_proxy())
    }

    fn build(http: ClientBuilder) -> anyhow::Result<Self> {
        // This fails only if the application chose a provider first, which serves as well.
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Following a redirect can turn the POST into a GET, which succeeds and delivers nothing.
        Ok(Self { http: http.redirect(redirect::Policy::none()).build()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds_to_wait(retry_after: &str) -> Option<u64> {
        let now = httpdate::parse_http_date("Tue, 01 Jan 2030 12:00:00 GMT").unwrap();
        requested_wait(retry_after, now).map(|wait| wait.as_secs())
    }

    #[test]
    fn a_date_counts_from_now() {
        assert_eq!(seconds_to_wait("Tue, 01 Jan 2030 12:01:30 GMT"), Some(90));
        assert_eq!(seconds_to_wait("Tue, 01 Jan 2030 11:00:00 GMT"), Some(0));
    }

    #[test]
    fn no_wait_is_longer_than_a_day() {
        assert_eq!(seconds_to_wait(&u64::MAX.to_string()), Some(86_400));
        assert_eq!(seconds_to_wait("Fri, 31 Dec 9999 23:59:59 GMT"), Some(86_400));
    }

    #[test]
    fn anything_else_is_left_to_the_backoff() {
        for value in ["", "soon", "-5", "1.5"] {
            assert_eq!(seconds_to_wait(value), None, "{value:?}");
        }
    }
}
