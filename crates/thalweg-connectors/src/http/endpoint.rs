//! A URL and its headers, with their secrets.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use thalweg_sources::Request;
use thalweg_wire::{limits::MAX_NAME_BYTES, printable};

use crate::{
    Error,
    secrets::{Secrets, is_secret_name},
    template::Template,
};

/// A URL and the headers to send there. In each, `${NAME}` stands for a variable and `${file:PATH}` for what a
/// file holds. For a [`Download`](crate::Download), `{from}` and `{to}` stand for the window.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    url: Template,
    headers: Vec<(HeaderName, Template)>,
    folder: PathBuf,
}

/// An endpoint with its blanks filled.
pub(crate) struct Call {
    /// Its user and password have become a header, so that they go only where headers do.
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) secrets: Secrets,
}

impl Endpoint {
    /// One with no headers. The paths of secrets start from `folder`.
    pub fn new(url: &str, folder: &Path) -> Result<Self, Error> {
        let url = Template::new(url.trim(), folder)?;
        if !url.has_secrets() {
            parse(&url.render_url(None)?)?;
        }
        Ok(Self { url, headers: Vec::new(), folder: folder.to_owned() })
    }

    /// Adds a header.
    pub fn header(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let name = name
            .parse()
            .map_err(|_| Error::new("a header's name is one word, such as X-Api-Key"))?;
        self.headers.push((name, Template::new(value, &self.folder)?));
        Ok(())
    }

    /// Fails if a secret cannot be read now, or does not fit where it stands.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.call(None).map(drop)
    }

    pub(crate) fn takes_window(&self) -> bool {
        self.url.takes_window() || self.headers.iter().any(|(_, value)| value.takes_window())
    }

    pub(crate) fn definition(&self) -> String {
        let headers = self.headers.iter().map(|(name, value)| format!("\n{name}: {}", value.text));
        headers.fold(self.url.text.clone(), |all, header| all + &header)
    }

    /// The name of its file, or else its host. It is taken from the setting, where no secret is filled in.
    pub(crate) fn label(&self) -> String {
        let address = self.url.text.split(['?', '#']).next().unwrap_or_default();
        let mut parts = address.split('/').skip(2).filter(|part| !part.is_empty());
        let host = parts.next().and_then(|authority| authority.rsplit('@').next());
        // A last part that is no file's name may be a key, as those of shared links are.
        let file = parts.last().filter(|name| name.contains('.'));
        let label = printable(
            file.or(host).filter(|name| !name.contains(['{', '}'])).unwrap_or("download"),
        );
        label[..label.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        self.url.add_secrets_to(&mut secrets);
        let url = self.url.render_url(None).unwrap_or_default();
        secrets.add_from_url(&url);
        secrets.extend(parse(&url).ok().as_ref().and_then(credentials_of));
        for (name, value) in &self.headers {
            value.add_secrets_to(&mut secrets);
            if is_secret_name(name.as_str()) {
                // Without a scheme such as `Bearer`.
                let value = value.render(None).unwrap_or_default();
                secrets.add(value.split_once(' ').map_or(&value, |(_, rest)| rest));
            }
        }
        secrets
    }

    pub(crate) fn call(&self, request: Option<&Request>) -> Result<Call, Error> {
        let mut url = parse(&self.url.render_url(request)?)?;
        let mut headers = HeaderMap::new();
        let mut add = |name: &HeaderName, value: String| {
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                Error::new(format_args!(
                    "the header {name} holds a line break or a control character"
                ))
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok::<_, Error>(())
        };
        if let Some(credentials) = credentials_of(&url) {
            add(&AUTHORIZATION, format!("Basic {credentials}"))?;
            _ = (url.set_username(""), url.set_password(None));
        }
        for (name, value) in &self.headers {
            add(name, value.render(request)?)?;
        }
        Ok(Call { url, headers, secrets: self.secrets() })
    }
}

fn parse(text: &str) -> Result<Url, Error> {
    match Url::parse(text) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        Err(error) if text.contains("://") => {
            Err(Error::new(format_args!("the URL cannot be read: {error}")))
        }
        _ => Err(Error::new("the URL must begin with http:// or https://")),
    }
}

/// A URL's user and password, as basic authentication has them.
fn credentials_of(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    (pair != ":").then(|| BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))
}
