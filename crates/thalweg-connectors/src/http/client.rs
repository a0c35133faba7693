//! The HTTP client, and what its failures mean.

use std::{
    net::IpAddr,
    sync::{Arc, LazyLock},
    time::{Duration, SystemTime},
};

use reqwest::{
    Client, Response, StatusCode, Url,
    header::{DATE, HeaderMap, HeaderName, RETRY_AFTER},
    redirect,
};
use rustls::{ClientConfig, RootCertStore, crypto::ring};
use thalweg_sources::FetchError;

use super::page::is_markup;
use crate::{secrets::Secrets, with_causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How much of an error's body is read, and how much of that is quoted.
const EXCERPT_BYTES: [usize; 2] = [4096, 200];

/// Reading the system's certificates takes longer than most polls.
static ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.into()
});

/// A client for calls that begin at `url`. It follows no redirect, so that its caller decides what each host
/// is sent.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub(crate) fn client(url: &Url) -> Result<Client, FetchError> {
    let tls = ClientConfig::builder_with_provider(ring::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().map_err(FetchError::permanent)?;
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls.with_root_certificates(ROOTS.clone()).with_no_client_auth())
        .user_agent(concat!("thalweg/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none());
    if is_this_machine(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(failed)
}

pub(super) fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    let is_own = |ip: IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(is_own)
}

pub(crate) fn failed(error: reqwest::Error) -> FetchError {
    FetchError::transient(with_causes(&error.without_url()))
}

/// The failure that a response of the wrong status stands for.
pub(crate) async fn refusal(mut response: Response, secrets: &Secrets) -> FetchError {
    let [most_read, most_quoted] = EXCERPT_BYTES;
    let status = response.status();
    let mut body = Vec::new();
    while body.len() < most_read
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk.iter().take(most_read));
    }
    // Masked before it is cut, since the start of a secret may be too short to be known for one.
    let said = secrets.mask(&String::from_utf8_lossy(&body));
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut error = FetchError::permanent(format_args!("the server answered {status}"));
    if !said.is_empty() && !is_markup(&body) {
        error.message += &format!(": {:?}", &said[..said.floor_char_boundary(most_quoted)]);
    }
    let may_pass =
        [StatusCode::ACCEPTED, StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
    error.retry_after = retry_after(response.headers());
    error.is_transient =
        status.is_server_error() || may_pass.contains(&status) || error.retry_after.is_some();
    error
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Ok(seconds) = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    // By the server's own clock, which need not agree with ours.
    let now = date_in(headers, DATE).unwrap_or_else(SystemTime::now);
    date_in(headers, RETRY_AFTER)?.duration_since(now).ok()
}

pub(super) fn date_in(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok()
}
