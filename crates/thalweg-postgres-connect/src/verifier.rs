//! Checking a server's certificate as libpq does.
//!
//! `rustls` keeps the web's rules, which are stricter in three ways that databases meet. A certificate
//! cannot be its own root. One of X.509 version 1, which is what the recipe in PostgreSQL's manual makes,
//! is not even parsed. And a common name is never taken for the host's. Those three are checked here, and
//! all else by `rustls`.

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, Version,
    der::{
        self, Decode, Encode, EncodeValue,
        oid::{AssociatedOid, db::rfc4519::COMMON_NAME},
    },
    ext::pkix::{NameConstraints, SubjectAltName},
    spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned},
};

pub(super) type Certificates = Vec<CertificateDer<'static>>;

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without roots any certificate is taken, if the server shows that it has the key.
    roots: Option<(Certificates, RootCertStore)>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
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

    /// Whether a root signed it directly. One that may vouch only for some names does not count, since
    /// only `rustls` checks those.
    fn is_signed_by_root(&self, own: &Certificate, roots: &Certificates) -> bool {
        let Ok(signed) = own.tbs_certificate.to_der() else { return false };
        let has_signed = |root: Certificate| {
            let key = &root.tbs_certificate.subject_public_key_info;
            root.tbs_certificate.subject == own.tbs_certificate.issuer
                && !has_extension::<NameConstraints>(&root)
                && self.algorithms.all.iter().any(|&algorithm| {
                    is_named(&own.signature_algorithm, &algorithm.signature_alg_id())
                        && verifies(algorithm, key, &signed, own.signature.raw_bytes())
                })
        };
        roots.iter().filter_map(|root| Certificate::from_der(root).ok()).any(has_signed)
    }

    /// A certificate without alternative names is matched by its common name. An intermediate may be
    /// limited to some names, and that limit is not applied to a common name, so there must be none.
    fn check_name(
        &self,
        own: &CertificateDer<'_>,
        name: &ServerName<'_>,
        roots: &Certificates,
    ) -> Result<(), Error> {
        let goes_by_common_name = |parsed: &Certificate| {
            !has_extension::<SubjectAltName>(parsed)
                && (roots.contains(own) || self.is_signed_by_root(parsed, roots))
        };
        let Some(parsed) = Certificate::from_der(own).ok().filter(goes_by_common_name) else {
            return verify_server_name(&ParsedCertificate::try_from(own)?, name);
        };
        let common_name = common_name(&parsed).unwrap_or_default();
        if matches_host(&common_name, &name.to_str()) {
            return Ok(());
        }
        let error = CertificateError::NotValidForNameContext {
            expected: name.to_owned(),
            presented: vec![common_name],
        };
        Err(error.into())
    }

    /// The signature by which a server whose certificate is of version 1 shows that it has the key.
    fn verify_handshake(
        &self,
        message: &[u8],
        own: &Certificate,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = &own.tbs_certificate.subject_public_key_info;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|&algorithm| verifies(algorithm, key, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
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
        let Some((roots, anchors)) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        if roots.contains(own) {
            let own = Certificate::from_der(own).map_err(|_| CertificateError::BadEncoding)?;
            check_dates(&own, now)?;
        } else if let Some(own) = version_1(own) {
            check_dates(&own, now)?;
            if !self.is_signed_by_root(&own, roots) {
                return Err(CertificateError::UnknownIssuer.into());
            }
        } else {
            let own = ParsedCertificate::try_from(own)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &own,
                anchors,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_name {
            self.check_name(own, name, roots)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1(own) {
            Some(own) => self.verify_handshake(message, &own, signed),
            None => crypto::verify_tls12_signature(message, own, signed, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(own) else {
            return crypto::verify_tls13_signature(message, own, signed, &self.algorithms);
        };
        let key = own.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn version_1(certificate: &CertificateDer<'_>) -> Option<Certificate> {
    let parsed = Certificate::from_der(certificate).ok()?;
    (parsed.tbs_certificate.version == Version::V1).then_some(parsed)
}

fn has_extension<E: AssociatedOid>(certificate: &Certificate) -> bool {
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    extensions.any(|extension| extension.extn_id == E::OID)
}

fn common_name(certificate: &Certificate) -> Option<String> {
    let mut parts = certificate.tbs_certificate.subject.0.iter().flat_map(|names| names.0.iter());
    let part = parts.find(|part| part.oid == COMMON_NAME)?;
    String::from_utf8(part.value.value().to_vec()).ok()
}

/// A name may begin with `*.`, which stands for one label.
fn matches_host(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, hosts_domain))) => domain.eq_ignore_ascii_case(hosts_domain),
        _ => name.eq_ignore_ascii_case(host),
    }
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

fn verifies(
    algorithm: &dyn SignatureVerificationAlgorithm,
    key: &SubjectPublicKeyInfoOwned,
    message: &[u8],
    signature: &[u8],
) -> bool {
    is_named(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm
            .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
            .is_ok()
}

/// `rustls` names an algorithm by the contents of its identifier, without the tag and the length.
fn is_named(identifier: &AlgorithmIdentifierOwned, name: &[u8]) -> bool {
    let mut buffer = vec![0; name.len()];
    let mut contents = der::SliceWriter::new(&mut buffer);
    identifier.encode_value(&mut contents).is_ok() && contents.finish() == Ok(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_one_label() {
        let hosts = ["db.example.org", "DB.Example.org", "a.db.example.org", "example.org"];
        let matches = |name| hosts.map(|host| super::matches_host(name, host));
        assert_eq!(matches("*.example.org"), [true, true, false, false]);
        assert_eq!(matches("example.org"), [false, false, false, true]);
    }
}
