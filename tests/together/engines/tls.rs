//! Credentials and TLS, with certificates made for the test.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use thalweg::nats::NatsQueue;
use thalweg_test_servers::Folder;

use super::*;

/// Writes `ca.crt`, an unrelated `other.crt`, and certificates and keys for `server` and `client`.
fn certify(folder: &Folder) {
    let named = |name: &str, hosts: &[&str]| {
        let mut params =
            CertificateParams::new(hosts.iter().map(|&host| host.to_owned()).collect::<Vec<_>>())
                .unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let [ca, _] = ["ca", "other"].map(|name| {
        let mut params = named(name, &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        folder.write(&format!("{name}.crt"), &issuer.pem());
        issuer
    });
    for (file, params) in
        [("server", named("server", &["localhost"])), ("client", named("thalweg", &[]))]
    {
        let key = KeyPair::generate().unwrap();
        folder.write(&format!("{file}.crt"), &params.signed_by(&key, &ca).unwrap().pem());
        folder.write(&format!("{file}.key"), &key.serialize_pem());
    }
}

fn check(url: &str, outcome: Result<(), String>, cause: &str) {
    match outcome {
        Ok(()) => assert_eq!("", cause, "{url} was let in"),
        Err(error) => assert!(
            !cause.is_empty() && error.contains(cause) && !error.contains("hunter"),
            "{url}: {error}"
        ),
    }
}

#[tokio::test]
async fn sslmode_means_what_it_does_to_libpq() {
    let Some(mut server) = Postgres::start() else { return };
    certify(&server.folder);
    connect(&server).await.batch_execute("ALTER USER thalweg PASSWORD 'hunter2'").await.unwrap();
    let tls = "-c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key -c ssl_ca_file=../ca.crt";
    // Each with the password and host, the query, and a part of the error if there is to be one.
    let setups: [(_, _, &[_]); 4] = [
        (
            "",
            "host all all all trust",
            &[("@127.0.0.1", "", ""), ("@127.0.0.1", "sslmode=require", "does not support TLS")],
        ),
        (
            tls,
            "hostnossl all all all trust",
            &[("@127.0.0.1", "sslmode=prefer", ""), ("@127.0.0.1", "sslmode=require", "pg_hba")],
        ),
        (
            tls,
            "hostssl all all all scram-sha-256",
            &[
                (":hunter2@127.0.0.1", "sslmode=disable", "pg_hba"),
                (":hunter2@127.0.0.1", "sslmode=allow", ""),
                (":hunter2@127.0.0.1", "", ""),
                (":hunter3@127.0.0.1", "", "password authentication failed"),
                (":hunter2@127.0.0.1", "sslmode=require", ""),
                (":hunter2@127.0.0.1", "sslmode=require&sslrootcert=~other.crt", "UnknownIssuer"),
                (":hunter2@127.0.0.1", "sslmode=verify-ca", "needs sslrootcert"),
                (":hunter2@127.0.0.1", "sslmode=verify-ca&sslrootcert=~ca.crt", ""),
                (
                    ":hunter2@127.0.0.1",
                    "sslmode=verify-full&sslrootcert=~ca.crt",
                    "not valid for name",
                ),
                (":hunter2@localhost", "sslmode=verify-full&sslrootcert=~ca.crt", ""),
                (":hunter2@localhost", "sslrootcert=system", "UnknownIssuer"),
            ],
        ),
        (
            tls,
            "hostssl all all all cert",
            &[
                ("@127.0.0.1", "sslmode=require", "client certificate"),
                ("@127.0.0.1", "sslcert=~client.crt&sslkey=~client.key", ""),
            ],
        ),
    ];
    for (arguments, rule, cases) in setups {
        server.folder.write("data/pg_hba.conf", rule);
        server.restart(arguments);
        for (who, query, cause) in cases {
            let query = query.replace('~', &server.folder.join("").display().to_string());
            let url =
                format!("postgres://thalweg{who}:{}/postgres?{query}", server.address().port());
            check(
                &url,
                PostgresStore::open(&url).await.map(drop).map_err(|error| error.to_string()),
                cause,
            );
        }
    }
}

#[tokio::test]
async fn nats_takes_a_password_or_a_token_and_checks_the_certificate() {
    let Some(mut server) = Nats::start("") else { return };
    certify(&server.folder);
    let password = "authorization { user: me, password: \"hunter@2\" }\n\
                    tls { cert_file: server.crt, key_file: server.key, ca_file: ca.crt, verify: true }";
    let setups: [(_, &[_]); 2] = [
        (
            "authorization { token: hunter2 }",
            &[
                ("nats://hunter2@localhost", "", ""),
                ("nats://hunter3@localhost", "", "authorization violation"),
                ("nats://hunter2@localhost", "replica=3", "its parameters are"),
            ],
        ),
        (
            password,
            &[
                (
                    "tls://me:hunter%402@localhost",
                    "tlsca=~ca.crt&tlscert=~client.crt&tlskey=~client.key",
                    "",
                ),
                (
                    "tls://me:hunter%402@localhost",
                    "tlsca=~other.crt&tlscert=~client.crt&tlskey=~client.key",
                    "UnknownIssuer",
                ),
                (
                    "tls://me:hunter3@localhost",
                    "tlsca=~ca.crt&tlscert=~client.crt&tlskey=~client.key",
                    "authorization violation",
                ),
            ],
        ),
    ];
    for (configuration, cases) in setups {
        server.restart(configuration);
        for (start, query, cause) in cases {
            let url = format!(
                "{start}:{}?{}",
                server.port,
                query.replace('~', &server.folder.join("").display().to_string())
            );
            check(
                &url,
                NatsQueue::connect(&url).await.map(drop).map_err(|error| error.to_string()),
                cause,
            );
        }
    }
}
