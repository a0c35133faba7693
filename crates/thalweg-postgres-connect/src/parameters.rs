//! The parameters of a connection by libpq's names, from a URL and then from the environment.
//!
//! `tokio-postgres` can read a URL, but then cannot tell a port that was left out from 5432.

use std::{collections::BTreeMap, env};

use percent_encoding::percent_decode_str;

/// Each parameter that has a variable.
const VARIABLES: [(&str, &str); 18] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// Each asks for a check of the server that is not made here.
const UNSUPPORTED: [&str; 4] = ["PGSSLCRL", "PGSSLCRLDIR", "PGREQUIREAUTH", "PGREQUIREPEER"];

const NO_HOST: &str = "it names no host, and PGHOST is not set; for a socket, give its folder as in \
                       ?host=/run/postgresql";

/// Values are bytes, since a password need not be text. None is empty.
#[derive(Clone, Default)]
pub(super) struct Parameters(BTreeMap<String, Vec<u8>>);

impl Parameters {
    /// `postgres://[USER[:PASSWORD]@][HOST][:PORT][,…][/DATABASE][?NAME=VALUE[&…]]`
    pub(super) fn of_url(url: &str) -> Result<Self, String> {
        let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
            return Err("it must begin with postgres:// or postgresql://".into());
        };
        let (credentials, rest) = rest.split_once('@').unwrap_or(("", rest));
        // Part of a password would otherwise be taken for the host, and shown.
        if rest.contains('@') {
            return Err("it holds more than one @; in a user or a password, write it as %40".into());
        }
        if credentials.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
            return Err("it holds an @ after its ?; write that as %40".into());
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();

        let decoded = |text: &str| percent_decode_str(text).collect();
        let mut parameters = Self::default();
        parameters.set("user", decoded(user));
        parameters.set("password", decoded(password));
        parameters.set("host", decoded(&hosts.join(",")));
        parameters.set("port", decoded(&ports.join(",")));
        parameters.set("dbname", decoded(database));

        let mut values: BTreeMap<_, Vec<_>> = BTreeMap::new();
        // Only in a form is a plus sign a space.
        let query = query.replace('+', "%2B");
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            if value.is_empty() && !query.contains(&format!("{name}=")) {
                return Err("a parameter has no =".into());
            }
            let is_list = matches!(&*name, "host" | "hostaddr" | "port");
            let values = values.entry(name).or_default();
            // Several servers may be named one by one.
            if !is_list {
                values.clear();
            }
            values.push(value);
        }
        for (name, values) in values {
            parameters.set(&name, values.join(",").into_bytes());
        }
        Ok(parameters)
    }

    fn set(&mut self, name: &str, value: Vec<u8>) {
        if !value.is_empty() {
            self.0.insert(name.to_owned(), value);
        }
    }

    pub(super) fn fill_from_environment(&mut self) -> Result<(), String> {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(name) = UNSUPPORTED.into_iter().find(|name| variable(name).is_some()) {
            return Err(format!(
                "{name} is set, and Thalweg cannot make the check that it asks for"
            ));
        }
        if variable("PGGSSENCMODE").is_some_and(|mode| mode == "require") {
            return Err("PGGSSENCMODE is require, and Thalweg encrypts only with TLS".into());
        }
        // A service would say where the rest is, ahead of the variables.
        let is_whole = ["host", "port", "dbname"].iter().all(|&name| self.0.contains_key(name));
        if variable("PGSERVICE").is_some() && !is_whole {
            return Err("PGSERVICE is set, and Thalweg reads no service file; give the host, the \
                        port and the database in the URL"
                .into());
        }
        for (parameter, name) in VARIABLES {
            if let Some(value) = variable(name) {
                self.0.entry(parameter.to_owned()).or_insert(value.into_encoded_bytes());
            }
        }
        // The older way to ask for TLS, which libpq still follows.
        if variable("PGREQUIRESSL").is_some_and(|value| value == "1") {
            self.0.entry("sslmode".to_owned()).or_insert(b"require".to_vec());
        }
        Ok(())
    }

    /// The parameters for each host in turn. There is at least one.
    pub(super) fn hosts(&self) -> Result<Vec<Self>, String> {
        let mut rest = self.clone();
        let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| {
            let list = rest.take_bytes(name);
            Vec::from_iter(
                list.iter().flat_map(|list| list.split(|&byte| byte == b',')).map(<[u8]>::to_vec),
            )
        });
        let count = hosts.len().max(addresses.len());
        if ![0, count].contains(&hosts.len()) || ![0, count].contains(&addresses.len()) {
            return Err("host and hostaddr list different numbers of servers".into());
        }
        if ![0, 1, count].contains(&ports.len()) {
            return Err("it needs one port, or one for each host".into());
        }
        let of_host = |index| {
            let item =
                |list: &[Vec<u8>]| list.get(index).or(list.first()).cloned().unwrap_or_default();
            let mut one = rest.clone();
            one.set("port", item(&ports));
            one.set("hostaddr", item(&addresses));
            // `tokio-postgres` starts no handshake without the name of a host.
            one.set("host", item(&addresses));
            one.set("host", item(&hosts));
            if one.0.contains_key("host") { Ok(one) } else { Err(NO_HOST.to_owned()) }
        };
        (0..count.max(1)).map(of_host).collect()
    }

    pub(super) fn take_bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.remove(name)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.take_bytes(name).map(|value| String::from_utf8_lossy(&value).into_owned())
    }

    /// Those not taken, as `name='value'`, which is libpq's other way to write them.
    pub(super) fn into_keywords(self) -> Result<String, String> {
        let mut keywords = String::new();
        for (name, value) in self.0 {
            let name = match (&*name, &*value) {
                ("keepalives_count", _) => "keepalives_retries",
                // These allow what is done anyway.
                ("gssencmode", b"disable" | b"prefer") | ("sslsni", b"1") => continue,
                ("client_encoding" | "fallback_application_name" | "sslcompression", _) => continue,
                (name, _) => name,
            };
            let value = String::from_utf8(value).map_err(|_| format!("{name} is not UTF-8"))?;
            keywords += &format!("{name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
        Ok(keywords)
    }
}

/// The port is empty if it is left out. An IPv6 address is in brackets.
fn host_and_port(server: &str) -> (&str, &str) {
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (server, ""),
    };
    (host.trim_matches(['[', ']']), port)
}

#[cfg(test)]
mod tests {
    use super::Parameters;

    #[test]
    fn a_url_gives_only_what_it_says() {
        for (url, keywords) in [
            ("", ""),
            ("a:b%40:@[::1]/c%2F", "dbname='c/' host='::1' password='b@:' user='a'"),
            ("[::1]:1,b,c:3", "host='::1,b,c' port='1,,3'"),
            ("%2Frun:2?port=3", "host='/run' port='3'"),
            ("/a?host=b&host=c&dbname=d&dbname=e", "dbname='e' host='b,c'"),
            ("?password=a+b%20%2525&user=", "password='a+b %25'"),
        ] {
            let parameters = Parameters::of_url(&format!("postgres://{url}")).unwrap();
            assert_eq!(parameters.into_keywords().unwrap().trim(), keywords);
        }
        assert!(Parameters::of_url("postgres://a?sslmode:require").is_err());
    }
}
