//! From a URL to a way to connect. `tokio-postgres` takes most of the parameters. It knows only half of
//! libpq's `sslmode`s and `target_session_attrs`, and none of its files.

use std::{collections::HashMap, error::Error as _, time::Duration};

use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use crate::{
    connector::{Connector, Target},
    parameters::Parameters,
    passwords::PasswordFile,
    server::Server,
    tls,
};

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
    /// Reads a store's URL, and takes what it leaves out from libpq's variables and password file. Unless it
    /// says otherwise, it means the primary among several hosts.
    pub fn parse(url: &str) -> Result<Self, String> {
        let mut parameters = Parameters::of_url(url)?;
        parameters.fill_from_environment()?;
        let target =
            if parameters.hosts()?.len() > 1 { Target::Primary } else { Target::PrimaryIfEver };
        Self::of(parameters, target, Some(PasswordFile::Usual))
    }

    /// Reads a URL alone, since those may hold the password of another server.
    pub fn parse_alone(url: &str) -> Result<Self, String> {
        Self::of(Parameters::of_url(url)?, Target::Any, None)
    }

    fn of(
        mut parameters: Parameters,
        usual_target: Target,
        usual_passwords: Option<PasswordFile>,
    ) -> Result<Self, String> {
        let schema = parameters.take("schema").unwrap_or_else(|| "thalweg".to_owned());
        if !(1..=50).contains(&schema.len())
            || !schema.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        {
            return Err(
                "a schema's name is 1 to 50 lower-case letters, digits and underscores".into()
            );
        }
        let target = parameters
            .take("target_session_attrs")
            .map_or(Ok(usual_target), |name| name.parse())?;
        let tls_settings = HashMap::from(TLS_PARAMETERS.map(|name| (name, parameters.take(name))));
        let (modes, tls) = tls::choose(|name| tls_settings[name].clone())?;
        let password = parameters.take_bytes("password");
        let named = parameters.take("passfile").map(|path| PasswordFile::Named(path.into()));
        let passwords = named.or(usual_passwords).filter(|_| password.is_none());

        let mut servers = Vec::new();
        for parameters in parameters.hosts()? {
            let config = parameters.into_keywords()?.parse::<Config>();
            let config = config.map_err(|error| error.source().unwrap_or(&error).to_string())?;
            let mut config = with_defaults(config);
            if let Some(password) = &password {
                config.password(password);
            }
            let is_tcp =
                matches!(config.get_hosts(), [Host::Tcp(_)]) || !config.get_hostaddrs().is_empty();
            let (mode, second_mode) = if is_tcp { modes } else { (SslMode::Disable, None) };
            config.ssl_mode(mode);
            servers.push(Server {
                config,
                second_mode,
                tls: tls.clone(),
                passwords: passwords.clone(),
            });
        }
        let place = place(&servers[0].config, &schema);
        Ok(Self { connector: Connector::new(servers, target), place, schema })
    }
}

fn with_defaults(mut config: Config) -> Config {
    if config.get_application_name().is_none() {
        config.application_name("thalweg");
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
    config
}

fn place(config: &Config, schema: &str) -> String {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name,
        _ => "",
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    format!("postgres://{host}:{port}/{}?schema={schema}", config.get_dbname().unwrap_or_default())
}
