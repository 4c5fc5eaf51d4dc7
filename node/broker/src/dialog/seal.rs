//! Dialog security: what keeps a forwarder from reading or changing a dialog. docs/security.md describes it.
//!
//! The initiator draws a [`SessionKey`], and hands it over in an [`Offer`], which is HPKE (RFC 9180). Keys derived from it
//! encrypt each body with ChaCha20-Poly1305, and authenticate each run's header and each acknowledgement with HMAC.

use std::fmt;

use bytes::Bytes;
use duologue_txn::{Timestamp, record};
use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::DhP256HkdfSha256 as P256;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use pkcs8::DecodePrivateKey;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce};
use ring::{hkdf, hmac};
use serde::{Deserialize, Serialize};

use super::{Envelope, Message, Receipt, Run};
use crate::catalog::{Certificate, Fingerprint};
use crate::ids::Role;

/// What sealing adds to a body.
pub(crate) const SEAL_BYTES: usize = 16;

pub(crate) type Tag = [u8; 32];

/// Marks a run of a dialog that has a key. Within a node the bodies stay plain, and only the offer counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Seal {
    /// Until the target is known to have the key.
    pub offer: Option<Offer>,
    tag: Tag,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub recipient: Fingerprint,
    /// `None` if it is anonymous.
    pub sender: Option<Fingerprint>,
    encapsulated: Bytes,
    wrapped_key: Bytes,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SessionKey([u8; 32]);

impl fmt::Debug for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SessionKey(..)")
    }
}

impl SessionKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// `None` if the sender's private key cannot be used.
    pub fn offer(self, envelope: &Envelope, recipient: &Certificate, sender: Option<&Certificate>) -> Option<Offer> {
        let mode = match sender {
            Some(sender) => OpModeS::Auth((private_key(sender)?, public_key(sender)?)),
            None => OpModeS::Base,
        };
        let (to, terms) = (public_key(recipient)?, terms(envelope));
        let sealed = hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, P256>(&mode, &to, &terms, &self.0, &[]);
        let (encapsulated, wrapped_key) = sealed.ok()?;
        Some(Offer {
            recipient: recipient.public.fingerprint,
            sender: sender.map(|sender| sender.public.fingerprint),
            encapsulated: encapsulated.to_bytes().to_vec().into(),
            wrapped_key: wrapped_key.into(),
        })
    }

    /// `None` unless the offer was made for this dialog, to `recipient`, by the holder of `sender`'s private key.
    pub fn accept(
        offer: &Offer,
        envelope: &Envelope,
        recipient: &Certificate,
        sender: Option<&Certificate>,
    ) -> Option<Self> {
        let mode = match sender {
            Some(sender) => OpModeR::Auth(public_key(sender)?),
            None => OpModeR::Base,
        };
        let (own, terms) = (private_key(recipient)?, terms(envelope));
        let encapsulated = Deserializable::from_bytes(&offer.encapsulated).ok()?;
        let open = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, P256>;
        open(&mode, &own, &encapsulated, &terms, &offer.wrapped_key, &[]).ok()?.try_into().ok().map(Self)
    }

    /// A message is sealed to the same bytes on each try, so the pieces of several tries fit together.
    pub fn seal(self, run: &mut Run) {
        let cipher = self.cipher(run.envelope.sender);
        for (sequence, message) in bodies(run) {
            let mut body = Vec::with_capacity(message.body.len() + SEAL_BYTES);
            body.extend_from_slice(&message.body);
            let sealed = cipher.seal_in_place_append_tag(nonce(sequence, message.stamp), Aad::empty(), &mut body);
            sealed.expect("a body is far shorter than the cipher's limit");
            message.body = body.into();
        }
        run.seal.get_or_insert_default().tag = tag(&self.signer(b"header"), &header(run));
    }

    /// `None` if the run is not as it was sealed.
    pub fn unseal(self, run: &mut Run) -> Option<()> {
        hmac::verify(&self.signer(b"header"), &header(run), &run.seal.as_ref()?.tag).ok()?;
        let cipher = self.cipher(run.envelope.sender);
        for (sequence, message) in bodies(run) {
            let mut body = message.body.to_vec();
            let length = cipher.open_in_place(nonce(sequence, message.stamp), Aad::empty(), &mut body).ok()?.len();
            message.body = Bytes::from(body).slice(..length);
        }
        Some(())
    }

    pub fn prove(self, receipt: &mut Receipt) {
        receipt.proof = Some(Box::new(tag(&self.signer(b"receipt"), &record::encode(&receipt.acknowledged))));
    }

    /// A refusal needs no proof, since it may come from a node that lacks the key. It makes no sender let go of anything.
    pub fn believes(self, receipt: &Receipt) -> bool {
        let is_proof =
            |tag: &Tag| hmac::verify(&self.signer(b"receipt"), &record::encode(&receipt.acknowledged), tag).is_ok();
        receipt.acknowledged.is_none() || receipt.proof.as_deref().is_some_and(is_proof)
    }

    fn cipher(self, sender: Role) -> LessSafeKey {
        LessSafeKey::new(
            self.derive(if sender == Role::Initiator { b"initiator" } else { b"target" }, &CHACHA20_POLY1305),
        )
    }

    fn signer(self, purpose: &[u8]) -> hmac::Key {
        self.derive(purpose, hmac::HMAC_SHA256)
    }

    fn derive<L: hkdf::KeyType, K: for<'a> From<hkdf::Okm<'a, L>>>(self, purpose: &[u8], length: L) -> K {
        let secret = hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, &self.0);
        secret.expand(&[purpose], length).expect("a key is shorter than HKDF's limit").into()
    }
}

fn public_key(certificate: &Certificate) -> Option<<P256 as Kem>::PublicKey> {
    Deserializable::from_bytes(&certificate.public.key).ok()
}

fn private_key(certificate: &Certificate) -> Option<<P256 as Kem>::PrivateKey> {
    Deserializable::from_bytes(&p256::SecretKey::from_pkcs8_der(certificate.open_key()?).ok()?.to_bytes()).ok()
}

/// With their sequence numbers. A knock has none, and must not use its message's nonce.
fn bodies(run: &mut Run) -> impl Iterator<Item = (u64, &mut Message)> {
    (run.first..).zip(&mut run.messages).filter(|_| !run.envelope.is_knock)
}

/// What an offer is good for.
fn terms(Envelope { conversation, from_broker, from_service, to_service, contract, .. }: &Envelope) -> Bytes {
    record::encode(&("duologue dialog key", conversation, from_broker, from_service, to_service, contract))
}

/// All of a run but its bodies, and what the nodes on its way fill in.
fn header(Run { envelope, first, follows, messages, .. }: &Run) -> Bytes {
    let envelope = Envelope { to_broker: None, has_left_cluster: false, ..envelope.clone() };
    record::encode(&(
        envelope,
        first,
        follows,
        messages.iter().map(|each| (&each.kind, each.stamp)).collect::<Vec<_>>(),
    ))
}

/// The stamp keeps it unique when a restored sender uses a sequence number again.
fn nonce(sequence: u64, stamp: Timestamp) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..6].copy_from_slice(&sequence.to_le_bytes()[..6]);
    nonce[6..].copy_from_slice(&stamp.0.to_le_bytes()[..6]);
    Nonce::assume_unique_for_key(nonce)
}

fn tag(key: &hmac::Key, content: &[u8]) -> Tag {
    let mut tag = Tag::default();
    tag.copy_from_slice(hmac::sign(key, content).as_ref());
    tag
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::catalog::PublicPart;
    use crate::dialog::Verdict;
    use crate::dialog::testing::{TARGET_BROKER, envelope, message, run};
    use duologue_txn::CertificateId;

    fn certificate() -> Certificate {
        let (public, key) = PublicPart::generate("test", SystemTime::now(), SystemTime::now()).unwrap();
        Certificate { id: CertificateId(1), name: "test".into(), public, private_key: Some(key), is_active: true }
    }

    #[test]
    fn an_offer_opens_only_for_its_dialog_its_recipient_and_its_sender() {
        let ([depot, shop, other], key) = ([(); 3].map(|()| certificate()), SessionKey::random());
        let offer = key.offer(&envelope(), &depot, Some(&shop)).unwrap();
        assert_eq!(SessionKey::accept(&offer, &envelope(), &depot, Some(&shop)), Some(key));
        let elsewhere = Envelope { to_service: "vault".into(), ..envelope() };
        assert_eq!(SessionKey::accept(&offer, &elsewhere, &depot, Some(&shop)), None);
        for (recipient, sender) in [(&other, Some(&shop)), (&depot, Some(&other)), (&depot, None)] {
            assert_eq!(SessionKey::accept(&offer, &envelope(), recipient, sender), None);
        }
    }

    #[test]
    fn a_sealed_run_hides_its_bodies_and_shows_any_change() {
        let (plain, key) =
            (run(3, vec![message("order", b"twelve bolts"), message("order", b"")]), SessionKey::random());
        let mut sealed = plain.clone();
        key.seal(&mut sealed);
        assert!(!sealed.messages[0].body.windows(5).any(|part| part == b"bolts"));
        let changes: [fn(&mut Run); 7] = [
            |run| run.first += 1,
            |run| run.envelope.acknowledged += 1,
            |run| run.envelope.sender = Role::Target,
            |run| run.messages[0].kind = message("refund", b"").kind,
            |run| run.messages[0].body = run.messages[1].body.clone(),
            |run| drop(run.messages.pop()),
            |run| run.seal = None,
        ];
        for change in changes {
            let mut changed = sealed.clone();
            change(&mut changed);
            assert_eq!(key.unseal(&mut changed), None);
        }
        sealed.envelope.to_broker = Some(TARGET_BROKER);
        assert_eq!((key.unseal(&mut sealed), sealed.messages), (Some(()), plain.messages));
    }

    #[test]
    fn only_the_far_side_can_acknowledge() {
        let (key, mut receipt) = (SessionKey::random(), Receipt::new(TARGET_BROKER, 4, Verdict::Accepted));
        assert!(!key.believes(&receipt) && key.believes(&Receipt::refusing(Verdict::Resend)));
        key.prove(&mut receipt);
        assert!(key.believes(&receipt) && !SessionKey::random().believes(&receipt));
        assert!(!key.believes(&Receipt { proof: receipt.proof, ..Receipt::new(TARGET_BROKER, 5, Verdict::Accepted) }));
    }
}
