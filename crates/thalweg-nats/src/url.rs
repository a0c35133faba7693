//! Reading a URL. No error repeats any of it but its hosts, since the rest may be a secret.

use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

pub(crate) struct Address {
    pub(crate) servers: Vec<ServerAddr>,
    pub(crate) options: ConnectOptions,
    pub(crate) settings: Settings,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The hosts, as they were given.
    pub(crate) place: String,
    /// What the names of our streams and subjects begin with.
    pub(crate) prefix: String,
    pub(crate) replicas: usize,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Address {
    pub(crate) async fn parse(url: &str) -> Result<Self, String> {
        let Some((scheme @ ("nats" | "tls"), rest)) = url.split_once("://") else {
            return Err("it must begin with nats:// or tls://".into());
        };
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        if credentials.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
            return Err("it holds an @ after its ?; write that as %40".into());
        }
        let (hosts, query) = rest.split_once('?').unwrap_or((rest, ""));
        let hosts = hosts.trim_end_matches('/');
        let servers = hosts
            .split(',')
            .map(|host| format!("{scheme}://{}", host.trim_start_matches("nats://")).parse());
        let servers = servers
            .collect::<Result<_, _>>()
            .map_err(|_| "its hosts are HOST or HOST:PORT, parted by commas")?;

        let mut options = match credentials.split_once(':') {
            Some((user, password)) => {
                ConnectOptions::with_user_and_password(decoded(user), decoded(password))
            }
            None if credentials.is_empty() => ConnectOptions::new(),
            None => ConnectOptions::with_token(decoded(credentials)),
        };
        let mut settings = Settings {
            place: format!("{scheme}://{hosts}"),
            prefix: "thalweg".into(),
            replicas: 1,
        };
        let mut certificate = None;
        let mut key = None;
        let mut is_secure = scheme == "tls";
        // Only in a form is a plus sign a space.
        for (name, value) in
            form_urlencoded::parse(query.replace('+', "%2B").as_bytes()).into_owned()
        {
            is_secure |= name.starts_with("tls");
            match name.as_str() {
                "replicas" => {
                    let count = value.parse().ok().filter(|count| (1..=5).contains(count));
                    settings.replicas = count.ok_or("replicas is from 1 to 5")?;
                }
                "prefix"
                    if (1..=64).contains(&value.len())
                        && value.bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
                {
                    settings.prefix = value;
                }
                "prefix" => return Err("prefix is 1 to 64 letters and digits".into()),
                "creds" => {
                    let read = options.credentials_file(&value).await;
                    options = read.map_err(|error| format!("cannot use {value:?}: {error}"))?;
                }
                "tlsca" => options = options.add_root_certificates(value.into()),
                "tlscert" => certificate = Some(value),
                "tlskey" => key = Some(value),
                _ => {
                    return Err(
                        "its parameters are replicas, prefix, creds, tlsca, tlscert and tlskey"
                            .into(),
                    );
                }
            }
        }
        match (certificate, key) {
            (Some(certificate), Some(key)) => {
                options = options.add_client_certificate(certificate.into(), key.into())
            }
            (None, None) => {}
            _ => return Err("tlscert and tlskey go together".into()),
        }
        Ok(Self { servers, options: options.require_tls(is_secure).name("thalweg"), settings })
    }
}
