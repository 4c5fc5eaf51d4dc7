//! The keys and certificates of a joined cluster. All are Ed25519, and in DER form.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ED25519, PublicKeyData, SignatureAlgorithm, SigningKey,
};
use ring::signature::{ED25519, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use super::message::{Digest, PublicKey};
use crate::certs::Facts;
use crate::name::NodeName;

const DAY: Duration = Duration::from_hours(24);
const CA_VALIDITY: Duration = DAY.saturating_mul(30 * 365);

/// So a member can be away, or do without the first node, for a year.
const VALIDITY: Duration = DAY.saturating_mul(400);
const RENEWED_AFTER: Duration = DAY.saturating_mul(30);

/// In PKCS #8 form.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrivateKey(pub(crate) Bytes);

impl PrivateKey {
    pub fn generate() -> Self {
        Self(KeyPair::generate_for(&PKCS_ED25519).expect("the system has random numbers").serialize_der().into())
    }

    fn pair(&self) -> KeyPair {
        KeyPair::try_from(&self.0[..]).expect("a key is read as it was made")
    }

    pub fn public(&self) -> PublicKey {
        self.pair().public_key_raw().try_into().expect("it is an Ed25519 key")
    }

    pub fn sign(&self, message: &[u8]) -> Bytes {
        self.pair().sign(message).expect("Ed25519 signs anything").into()
    }

    /// Makes it the key of a new CA. The name tells clusters apart.
    pub fn self_sign(&self, now: SystemTime) -> Certificate {
        let mut params =
            named(&format!("Duologue joined cluster {}", hex::encode(&self.public()[..6])), 1, now, CA_VALIDITY);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Certificate::of(params.self_signed(&self.pair()))
    }

    /// For the key of the CA `authority`.
    pub fn certify(
        &self,
        authority: &Certificate,
        (name, key): (&NodeName, PublicKey),
        serial: u64,
        now: SystemTime,
    ) -> Certificate {
        let mut params = named(name.as_str(), serial, now, VALIDITY);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        let issuer = Issuer::from_ca_cert_der(&authority.0[..].into(), self.pair());
        Certificate::of(issuer.and_then(|issuer| params.signed_by(&Subject(key), &issuer)))
    }
}

struct Subject(PublicKey);

impl PublicKeyData for Subject {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ED25519
    }
}

fn named(name: &str, serial: u64, now: SystemTime, validity: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    // A peer's clock may be behind.
    (params.not_before, params.not_after) = ((now - DAY).into(), (now + validity).into());
    params.serial_number = Some(serial.into());
    params
}

/// One that is known to be readable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate(pub(crate) Bytes);

impl Certificate {
    pub fn from_der(der: Vec<u8>) -> Option<Self> {
        Facts::of(&der).map(|_| Self(der.into()))
    }

    fn of(made: Result<rcgen::Certificate, rcgen::Error>) -> Self {
        Self(made.expect("its parameters are valid").der().to_vec().into())
    }

    pub fn der(&self) -> &[u8] {
        &self.0
    }

    pub fn facts(&self) -> Facts {
        Facts::of(&self.0).expect("it has been read before")
    }

    pub fn digest(&self) -> Digest {
        digest(&self.0)
    }

    /// A later certificate has a greater one.
    pub fn serial(&self) -> u64 {
        serial_of(&self.facts())
    }

    pub fn is_due_for_renewal(&self, now: SystemTime) -> bool {
        now + VALIDITY >= self.facts().expires + RENEWED_AFTER
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.facts().public_key).verify(message, signature).is_ok()
    }
}

pub(crate) fn serial_of(facts: &Facts) -> u64 {
    facts.serial.iter().fold(0, |serial, &byte| serial << 8 | u64::from(byte))
}

pub fn digest(bytes: &[u8]) -> Digest {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().try_into().expect("SHA-256 has 32 bytes")
}
