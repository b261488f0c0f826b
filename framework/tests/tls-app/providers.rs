//! `make test-all` runs this with each set of features. It is one test, since a provider is installed for good.

use tokio_rustls::rustls::crypto;
use windlass::Client;
use windlass_test_support::Certificates;

#[tokio::test]
async fn tls_connects_or_says_why_not_and_leaves_the_choice_of_provider_to_the_application() {
    let certificates = Certificates::new(&["localhost"]);
    let redis = certificates.server("tls-auth-clients no", &[]).await;
    let url = format!("rediss://localhost:{}?tls_ca={}", redis.port, certificates.path("ca.pem"));
    let connect = async || Client::connect(&url).await.map(drop).map_err(|error| error.to_string());

    match connect().await {
        outcome if cfg!(feature = "ring") => outcome.unwrap(),
        outcome => assert!(outcome.unwrap_err().contains("install one first")),
    }
    assert!(crypto::CryptoProvider::get_default().is_none());

    #[cfg(feature = "aws-lc")]
    {
        crypto::aws_lc_rs::default_provider().install_default().unwrap();
        connect().await.unwrap();
    }
    // One that cannot work shows that the installed provider is the one in use.
    #[cfg(all(feature = "ring", not(feature = "aws-lc")))]
    {
        #[allow(deprecated)]
        let useless =
            crypto::CryptoProvider { cipher_suites: Vec::new(), ..crypto::ring::default_provider() };
        useless.install_default().unwrap();
        assert!(connect().await.unwrap_err().contains("provider is of no use"));
    }
}
