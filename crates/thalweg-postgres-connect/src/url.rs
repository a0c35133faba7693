//! From a URL to a way to connect. `tokio-postgres` takes most of the parameters, but knows only three
//! of libpq's six `sslmode`s and none of its files.

use std::{collections::HashMap, error::Error as _, time::Duration};

use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use super::{Connector, parameters::Parameters, tls};

const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// What a URL says.
#[derive(Debug)]
pub struct Address {
    /// How to reach its database.
    pub connector: Connector,
    /// The schema of a store there.
    pub schema: String,
    /// The URL as errors show it.
    pub place: String,
}

impl Address {
    /// Reads a URL, and takes what it leaves out from libpq's variables.
    pub fn parse(url: &str) -> Result<Self, String> {
        let mut parameters = Parameters::of_url(url)?;
        parameters.fill_from_environment()?;
        Self::of(parameters)
    }

    /// Reads a URL alone, since those variables may hold the password of another server.
    pub fn parse_alone(url: &str) -> Result<Self, String> {
        Self::of(Parameters::of_url(url)?)
    }

    fn of(mut parameters: Parameters) -> Result<Self, String> {
        let schema = parameters.take("schema").unwrap_or_else(|| "thalweg".to_owned());
        if !(1..=50).contains(&schema.len())
            || !schema.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        {
            return Err(
                "a schema's name is 1 to 50 lower-case letters, digits and underscores".into()
            );
        }
        let tls_settings = HashMap::from(TLS_PARAMETERS.map(|name| (name, parameters.take(name))));
        let password = parameters.take_bytes("password");
        let config = parameters.into_keywords()?.parse::<Config>();
        let mut config = config.map_err(|error| error.source().unwrap_or(&error).to_string())?;
        if let Some(password) = password {
            config.password(password);
        }
        let config = with_defaults(config)?;

        let (mut modes, tls) = tls::choose(|name| tls_settings[name].clone())?;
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

fn with_defaults(mut config: Config) -> Result<Config, String> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(
            "it names no host, and PGHOST is not set; for a socket, give its folder as in ?host=/run/postgresql".into()
        );
    }
    // `tokio-postgres` starts no handshake without the name of a host.
    if config.get_hosts().is_empty() {
        for address in config.get_hostaddrs().to_vec() {
            config.host(address.to_string());
        }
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
