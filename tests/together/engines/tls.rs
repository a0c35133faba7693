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
#[ignore = "needs PostgreSQL"]
async fn sslmode_means_what_it_does_to_libpq() {
    let mut server = Postgres::start();
    certify(&server.folder);
    connect(&server).await.batch_execute("ALTER USER thalweg PASSWORD 'hunter2'").await.unwrap();
    server.folder.write("passwords", "*:*:*:other:hunter3\n127.0.0.1:*:postgres:thalweg:hunter2");
    let tls = "-c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key -c ssl_ca_file=../ca.crt";
    // Each with the password and host, the query, and a part of the error if there is to be one.
    let setups: [(_, _, &[_]); 4] = [
        (
            "",
            "host all all all trust",
            &[
                ("@127.0.0.1", "gssencmode=disable&keepalives_count=2", ""),
                ("@127.0.0.1", "channel_binding=require", "channel binding"),
                ("@127.0.0.1", "sslmode=require", "does not support TLS"),
            ],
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
                (":hunter2@127.0.0.1", "channel_binding=require", ""),
                ("@127.0.0.1", "passfile=~passwords", ""),
                (":hunter3@127.0.0.1", "passfile=~passwords", "password authentication failed"),
                ("@127.0.0.1", "passfile=/etc/passwd", "give it mode 600"),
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

/// Makes `NAME.crt` and `NAME.key` as PostgreSQL's manual does. What a root signs so is of version 1.
fn certify_with_openssl(folder: &Folder, name: &str, key: &str, issuer: Option<&str>) {
    let openssl = |arguments: String| {
        let mut command = std::process::Command::new("openssl");
        let output = folder.confine(&mut command).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    let common_name = if name == "v1" { "127.0.0.1" } else { name };
    let request =
        format!("req -new -nodes -newkey {key} -keyout {name}.key -subj /CN={common_name}");
    let Some(issuer) = issuer else { return openssl(format!("{request} -x509 -out {name}.crt")) };
    openssl(format!("{request} -out {name}.csr"));
    openssl(format!(
        "x509 -req -in {name}.csr -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial -out {name}.crt"
    ));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_certificate_that_the_web_would_not_take_never_leads_to_plain_text() {
    const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
    const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";
    thalweg_test_servers::require("openssl");
    let mut server = Postgres::start();
    // The impostor has the root's name, and another key.
    certify_with_openssl(&server.folder, "root", P521, None);
    std::fs::rename(server.folder.join("root.crt"), server.folder.join("impostor.crt")).unwrap();
    for (name, key, issuer) in [
        ("root", P521, None),
        ("v1", P256, Some("root")),
        ("thalweg", P256, Some("root")),
        ("ed448", "ed448", None),
    ] {
        certify_with_openssl(&server.folder, name, key, issuer);
    }
    let only_tls = "hostssl all all all trust";
    let setups: [(_, _, _, &[_]); 5] = [
        (
            "v1",
            "TLSv1.3",
            only_tls,
            &[
                ("", ""),
                ("sslmode=require", ""),
                ("sslmode=verify-ca&sslrootcert=~root.crt", ""),
                ("sslmode=verify-ca&sslrootcert=~impostor.crt", "UnknownIssuer"),
                ("sslmode=verify-full&sslrootcert=~root.crt", ""),
                ("sslmode=verify-full&sslrootcert=~root.crt&host=localhost", "not valid for name"),
            ],
        ),
        ("v1", "TLSv1.2", only_tls, &[("sslmode=require", "")]),
        (
            "v1",
            "TLSv1.3",
            "hostssl all all all cert",
            &[("sslcert=~thalweg.crt&sslkey=~thalweg.key", "")],
        ),
        (
            "root",
            "TLSv1.3",
            only_tls,
            &[("", ""), ("sslmode=require", ""), ("sslmode=verify-ca&sslrootcert=~root.crt", "")],
        ),
        // This server would take plain text, and has a kind of key that cannot be checked at all.
        (
            "ed448",
            "TLSv1.3",
            "host all all all trust",
            &[("", "TLS handshake"), ("sslmode=disable", "")],
        ),
    ];
    for (name, version, rule, cases) in setups {
        server.folder.write("data/pg_hba.conf", rule);
        server.restart(&format!(
            "-c ssl=on -c ssl_cert_file=../{name}.crt -c ssl_key_file=../{name}.key \
             -c ssl_ca_file=../root.crt -c ssl_max_protocol_version={version}"
        ));
        for (query, cause) in cases {
            let query = query.replace('~', &server.folder.join("").display().to_string());
            let url = format!("{}?{query}", server.url());
            let opened =
                PostgresStore::open(&url).await.map(drop).map_err(|error| error.to_string());
            check(&format!("{name}, {url}"), opened, cause);
        }
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn nats_takes_a_password_or_a_token_and_checks_the_certificate() {
    let mut server = Nats::start("");
    certify(&server.folder);
    let password = "authorization { user: me, password: \"hunter@2\" }\n\
                    tls { cert_file: server.crt, key_file: server.key, ca_file: ca.crt, verify: true }";
    let setups: [(_, &[_]); 2] = [
        (
            "authorization { token: hunter2 }",
            &[
                ("nats://hunter2@localhost", "", ""),
                ("nats://hunter2@127.0.0.1:1,nats://hunter2@localhost", "", ""),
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
