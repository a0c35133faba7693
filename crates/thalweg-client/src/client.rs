use std::{
    fmt,
    net::IpAddr,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use reqwest::{Url, header::HeaderValue, redirect};
use thalweg_api::{Code, Problem};

/// The way to one server, as one caller. Clones share its connections.
#[derive(Clone)]
#[must_use]
pub struct Client {
    pub(crate) http: reqwest::Client,
    /// It ends in a slash.
    pub(crate) base: Url,
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) patience: Duration,
    pub(crate) was_reached: Arc<AtomicBool>,
}

impl Client {
    /// A client of the server at an `http://` or `https://` URL, which may have a path. It connects
    /// when first used, and trusts the system's certificates or those in `SSL_CERT_FILE`.
    pub fn new(url: &str) -> Result<Self, Problem> {
        let invalid = |cause: &dyn fmt::Display| {
            Problem::new(Code::Invalid, format!("the server's URL: {cause}"))
        };
        let mut base = Url::parse(url).map_err(|error| invalid(&error))?;
        if !["http", "https"].contains(&base.scheme()) {
            return Err(invalid(&"it must begin with http:// or https://"));
        } else if !base.username().is_empty() || base.password().is_some() || base.query().is_some()
        {
            return Err(invalid(
                &"it takes no user, password or query; a token goes in THALWEG_TOKEN",
            ));
        }
        if base.path().trim_end_matches('/') == "/v1" {
            return Err(invalid(&"give it without /v1"));
        }
        base.set_path(&format!("{}/", base.path().trim_end_matches('/')));

        let mut http = reqwest::Client::builder()
            .tls_backend_preconfigured(
                tls(base.scheme() == "https").map_err(|error| invalid(&error))?,
            )
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            // Less than the server's, so that no call is sent on a connection that it is closing.
            .pool_idle_timeout(Duration::from_secs(15));
        if base.host_str().is_some_and(is_loopback) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| invalid(&error))?;
        let patience = Duration::from_secs(30);
        Ok(Self { http, base, authorization: None, patience, was_reached: Arc::default() })
    }

    /// Calls as the holder of this token.
    pub fn token(mut self, secret: &str) -> Result<Self, Problem> {
        let header = HeaderValue::try_from(format!("Bearer {}", secret.trim()));
        let mut header = header
            .map_err(|_| Problem::new(Code::Invalid, "the token holds a control character"))?;
        header.set_sensitive(true);
        self.authorization = Some(header);
        Ok(self)
    }

    /// For how long a call that may yet succeed is tried again: 30 seconds by default, which covers a
    /// restart. A server that has never answered gets no more than a second.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// With a provider of its own, so that the application's choice of a default is left alone.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
fn tls(is_needed: bool) -> Result<rustls::ClientConfig, rustls::Error> {
    let mut roots = rustls::RootCertStore::empty();
    if is_needed {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let builder = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    );
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("url", &self.base.as_str()).finish_non_exhaustive()
    }
}
