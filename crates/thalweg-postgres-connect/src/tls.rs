//! `sslmode` as libpq means it.
//!
//! | Mode | Tries | Checks the chain | Checks the name |
//! |---|---|---|---|
//! | `disable` | plain | | |
//! | `allow` | plain, then TLS | if there are roots | |
//! | `prefer` | TLS; plain if the server has none, or its rules refuse it | if there are roots | |
//! | `require` | TLS | if there are roots | |
//! | `verify-ca` | TLS | yes | |
//! | `verify-full` | TLS | yes | yes |

use std::{fmt::Display, path::PathBuf, sync::Arc};

use rustls::{
    ClientConfig, Error, InconsistentKeys,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio_postgres::config::SslMode::{self, Disable, Prefer, Require};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    algorithms::PROVIDER,
    verifier::{Certificates, Verifier},
};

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

    let provider = PROVIDER.clone();
    let verifier =
        Verifier::new(roots, mode == "verify-full", provider.signature_verification_algorithms);
    let builder =
        ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match file("sslcert", "postgresql.crt").filter(|_| mode != "disable") {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let key_path = file("sslkey", "postgresql.key").ok_or("sslcert needs sslkey")?;
            builder.with_client_cert_resolver(Arc::new(identity(&path, &key_path)?))
        }
    };
    // Without this, a server refuses `sslnegotiation=direct`.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((modes, MakeRustlsConnect::new(config)))
}

/// The client's certificate and key. Judging the certificate is left to the server, which may take one
/// that `rustls` cannot parse.
fn identity(path: &PathBuf, key_path: &PathBuf) -> Result<SingleCertAndKey, String> {
    let key = PrivateKeyDer::from_pem_file(key_path).map_err(|error| unusable(key_path, error))?;
    let key =
        PROVIDER.key_provider.load_private_key(key).map_err(|error| unusable(key_path, error))?;
    let identity = CertifiedKey::new(certificates(path)?, key);
    if identity.keys_match() == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) {
        return Err(unusable(key_path, format_args!("it is not the key of {path:?}")));
    }
    Ok(identity.into())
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
