//! `sslmode` as libpq means it.
//!
//! | Mode | Tries | Checks the chain | Checks the name |
//! |---|---|---|---|
//! | `disable` | plain | | |
//! | `allow` | plain, then TLS | if there are roots | |
//! | `prefer` | TLS, then plain | if there are roots | |
//! | `require` | TLS | if there are roots | |
//! | `verify-ca` | TLS | yes | |
//! | `verify-full` | TLS | yes | yes |

use std::{fmt::Display, path::PathBuf, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode::{self, Disable, Prefer, Require};
use tokio_postgres_rustls::MakeRustlsConnect;

type Certificates = Vec<CertificateDer<'static>>;

/// What to try first and second, and with which checks.
pub(super) fn choose(
    setting: impl Fn(&str) -> Option<String>,
) -> Result<((SslMode, Option<SslMode>), MakeRustlsConnect), String> {
    let file = |name: &str, usual: &str| {
        let at_home = || {
            Some(std::env::home_dir()?.join(".postgresql").join(usual)).filter(|path| path.exists())
        };
        setting(name).map(PathBuf::from).or_else(at_home)
    };
    let is_system = setting("sslrootcert").is_some_and(|roots| roots == "system");
    let mode = setting("sslmode")
        .unwrap_or_else(|| if is_system { "verify-full" } else { "prefer" }.to_owned());
    let modes = match &*mode {
        "verify-full" => (Require, None),
        _ if is_system => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        "disable" => (Disable, None),
        "allow" => (Disable, Some(Require)),
        "prefer" => (Prefer, Some(Disable)),
        "require" | "verify-ca" => (Require, None),
        _ => {
            return Err(
                "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full"
                    .into(),
            );
        }
    };
    let roots = match file("sslrootcert", "root.crt") {
        _ if is_system => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) if mode != "disable" => Some(certificates(&path)?),
        None if mode.starts_with("verify") => {
            return Err(format!("sslmode={mode} needs sslrootcert: a file, or \"system\""));
        }
        _ => None,
    };

    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    let provider = crypto::ring::default_provider();
    let verifier =
        Verifier::new(roots, mode == "verify-full", provider.signature_verification_algorithms);
    let builder =
        ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match file("sslcert", "postgresql.crt").filter(|_| mode != "disable") {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let key_path = file("sslkey", "postgresql.key").ok_or("sslcert needs sslkey")?;
            let key = PrivateKeyDer::from_pem_file(&key_path)
                .map_err(|error| unusable(&key_path, error))?;
            builder
                .with_client_auth_cert(certificates(&path)?, key)
                .map_err(|error| unusable(&path, error))?
        }
    };
    Ok((modes, MakeRustlsConnect::new(config)))
}

fn certificates(path: &PathBuf) -> Result<Certificates, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(path, "it holds no certificate in PEM")),
        found => found.map_err(|error| unusable(path, error)),
    }
}

fn unusable(path: &PathBuf, cause: impl Display) -> String {
    format!("cannot use {path:?}: {cause}")
}

#[derive(Debug)]
struct Verifier {
    roots: Option<(Certificates, RootCertStore)>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(
        roots: Option<Certificates>,
        checks_name: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let with_anchors = |roots: Certificates| {
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(roots.clone());
            (roots, anchors)
        };
        Self { roots: roots.map(with_anchors), checks_name, algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((roots, anchors)) = &self.roots {
            let parsed = ParsedCertificate::try_from(own)?;
            // A self-signed certificate may be its own root, which the web's rules do not allow.
            if !roots.contains(own) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    anchors,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
