//! The signatures that can be verified: those that `ring` knows, and ECDSA on the curve P-521.

use std::sync::LazyLock;

use p521::ecdsa::{Signature, VerifyingKey, signature::hazmat::PrehashVerifier};
use ring::digest;
use rustls::{
    SignatureScheme,
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id},
};

pub(super) static PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(|| {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    let usual = provider.signature_verification_algorithms;
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [usual.all, &P521].concat().leak(),
        mapping: [usual.mapping, &[(SignatureScheme::ECDSA_NISTP521_SHA512, &P521[..1])]]
            .concat()
            .leak(),
    };
    provider
});

/// A handshake uses the first. A certificate may be signed with any.
static P521: [&dyn SignatureVerificationAlgorithm; 3] = [
    &EcdsaP521 { hash: &digest::SHA512, id: alg_id::ECDSA_SHA512 },
    &EcdsaP521 { hash: &digest::SHA384, id: alg_id::ECDSA_SHA384 },
    &EcdsaP521 { hash: &digest::SHA256, id: alg_id::ECDSA_SHA256 },
];

#[derive(Debug)]
struct EcdsaP521 {
    hash: &'static digest::Algorithm,
    id: AlgorithmIdentifier,
}

impl SignatureVerificationAlgorithm for EcdsaP521 {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let key = VerifyingKey::from_sec1_bytes(key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        let hash = digest::digest(self.hash, message);
        key.verify_prehash(hash.as_ref(), &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }
}
