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
    pub(crate) replicas: Option<usize>,
    pub(crate) max_bytes: Option<i64>,
    /// Whether the servers are said to sync each write.
    pub(crate) syncs: bool,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The servers of a URL, and what goes before and after them.
#[derive(Debug, PartialEq)]
struct Parts<'u> {
    is_secure: bool,
    credentials: &'u str,
    hosts: Vec<&'u str>,
    query: &'u str,
}

impl<'u> Parts<'u> {
    /// A list may repeat the scheme and the credentials for each server, as other clients take it.
    fn of(url: &'u str) -> Result<Self, String> {
        let Some(("nats" | "tls", rest)) = url.split_once("://") else {
            return Err("it must begin with nats:// or tls://".into());
        };
        let first_credentials =
            rest.split_inclusive('@').next().filter(|first| first.ends_with('@'));
        let starts = url.match_indices(',').map(|(comma, _)| comma + 1).filter(|&start| {
            ["nats://", "tls://"]
                .into_iter()
                .chain(first_credentials)
                .any(|head| url[start..].trim_start().starts_with(head))
        });
        let starts: Vec<_> = [0].into_iter().chain(starts).chain([url.len() + 1]).collect();
        let mut parts = Self { is_secure: false, credentials: "", hosts: Vec::new(), query: "" };
        for item in starts.windows(2).map(|pair| url[pair[0]..pair[1] - 1].trim()) {
            parts.is_secure |= item.starts_with("tls://");
            let rest = item.trim_start_matches("nats://").trim_start_matches("tls://");
            let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
            if credentials.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
                return Err("it holds an @ after its ?; write that as %40".into());
            }
            let (hosts, query) = rest.split_once('?').unwrap_or((rest, ""));
            for (kept, new) in [(&mut parts.credentials, credentials), (&mut parts.query, query)] {
                if kept.is_empty() {
                    *kept = new;
                } else if !new.is_empty() && *kept != new {
                    return Err("its servers must have the same credentials and parameters".into());
                }
            }
            parts.hosts.extend(hosts.split(',').map(|host| host.trim().trim_end_matches('/')));
        }
        Ok(parts)
    }
}

impl Address {
    pub(crate) async fn parse(url: &str) -> Result<Self, String> {
        let Parts { mut is_secure, credentials, hosts, query } = Parts::of(url)?;
        let scheme = if is_secure { "tls" } else { "nats" };
        let servers = hosts.iter().map(|host| format!("{scheme}://{host}").parse());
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
            place: format!("{scheme}://{}", hosts.join(",")),
            prefix: "thalweg".into(),
            replicas: None,
            max_bytes: None,
            syncs: false,
        };
        let mut certificate = None;
        let mut key = None;
        // Only in a form is a plus sign a space.
        for (name, value) in
            form_urlencoded::parse(query.replace('+', "%2B").as_bytes()).into_owned()
        {
            is_secure |= name.starts_with("tls");
            match name.as_str() {
                "replicas" => {
                    let count = value.parse().ok().filter(|count| (1..=5).contains(count));
                    settings.replicas = Some(count.ok_or("replicas is from 1 to 5")?);
                }
                "max_bytes" => {
                    let bytes = value.parse().ok().filter(|&bytes| bytes > 0);
                    settings.max_bytes = Some(bytes.ok_or("max_bytes is a number of bytes")?);
                }
                "sync" if value == "always" => settings.syncs = true,
                "sync" => return Err("sync can only be always".into()),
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
                        "its parameters are replicas, max_bytes, sync, prefix, creds, tlsca, tlscert and tlskey"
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

#[cfg(test)]
mod tests {
    use super::Parts;

    #[test]
    fn a_list_may_repeat_the_scheme_and_the_credentials() {
        for url in [
            "tls://me:a,b@one:1,two?prefix=p",
            "tls://me:a,b@one:1,tls://me:a,b@two?prefix=p",
            "tls://me:a,b@one:1,me:a,b@two?prefix=p",
            "nats://one:1/?prefix=p, tls://me:a,b@two/?prefix=p",
        ] {
            let hosts = vec!["one:1", "two"];
            let parts = Parts { is_secure: true, credentials: "me:a,b", hosts, query: "prefix=p" };
            assert_eq!(Parts::of(url), Ok(parts), "{url}");
        }
        assert!(Parts::of("nats://me:a@one,nats://me:b@two").unwrap_err().contains("the same"));
    }
}
