//! Reading a URL. `tokio-postgres` reads most of it, but knows only three of libpq's six `sslmode`s
//! and none of its files.

use std::{collections::HashMap, env, error::Error as _, time::Duration};

use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use super::{Connector, tls};

const OWN_PARAMETERS: [&str; 5] = ["schema", "sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(crate) struct Address {
    pub(crate) connector: Connector,
    pub(crate) schema: String,
    /// The URL as errors show it.
    pub(crate) place: String,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, String> {
        // Part of a password would otherwise be taken for the host, and shown.
        if url.matches('@').count() > 1 {
            return Err("it holds more than one @; in a user or a password, write it as %40".into());
        }
        let after_password = url.find('@').unwrap_or(0);
        if url[..after_password].split_once('?').is_some_and(|(_, query)| query.contains('=')) {
            return Err("it holds an @ after its ?; write that as %40".into());
        }
        let (base, query) = url
            .split_at(url[after_password..].find('?').map_or(url.len(), |at| after_password + at));
        let (mut own, mut passed_on) = (HashMap::new(), Vec::new());
        for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').filter(|(name, _)| OWN_PARAMETERS.contains(name)) {
                Some((name, value)) => {
                    _ = own.insert(name, percent_decode_str(value).decode_utf8_lossy().into_owned())
                }
                None => passed_on.push(pair),
            }
        }
        let config = format!("{base}?{}", passed_on.join("&")).parse::<Config>();
        let config =
            with_defaults(config.map_err(|error| error.source().unwrap_or(&error).to_string())?)?;

        let schema = own.remove("schema").unwrap_or_else(|| "thalweg".to_owned());
        if !(1..=50).contains(&schema.len())
            || !schema.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        {
            return Err(
                "a schema's name is 1 to 50 lower-case letters, digits and underscores".into()
            );
        }
        let setting = |name: &str| {
            own.get(name).cloned().or_else(|| variable(&format!("PG{}", name.to_uppercase())))
        };
        let (mut modes, tls) = tls::choose(setting)?;
        if !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)))
            && config.get_hostaddrs().is_empty()
        {
            modes = (SslMode::Disable, None);
        }
        let with = |mode| config.clone().ssl_mode(mode).clone();
        let connector = Connector { first: with(modes.0), second: modes.1.map(with), tls };
        Ok(Self { connector, place: place(&config, &schema), schema })
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn with_defaults(mut config: Config) -> Result<Config, String> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(
            "it names no host; for a socket, give its folder as in ?host=/run/postgresql".into()
        );
    }
    if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
        config.user(user);
    }
    if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("thalweg");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(10));
    }
    // The system's own default takes two hours to notice a server that has vanished.
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config
            .keepalives_idle(Duration::from_secs(15))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(3);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(120));
    }
    Ok(config)
}

fn place(config: &Config, schema: &str) -> String {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name,
        _ => "",
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    format!("postgres://{host}:{port}/{}?schema={schema}", config.get_dbname().unwrap_or_default())
}
