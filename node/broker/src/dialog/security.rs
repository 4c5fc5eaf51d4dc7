//! Which certificates secure a dialog, and who may begin one with a service. [`super::seal`] has the cryptography.

use std::fmt;
use std::sync::Arc;

use duologue_txn::catalog::{Class, Login, Permission, Ruling, Securable, Sid};
use duologue_txn::{PrincipalId, Timestamp};
use serde::{Deserialize, Serialize};

use super::seal::{Offer, SessionKey};
use super::{Endpoint, Envelope, Fault, HoldCause, Run, Verdict};
use crate::catalog::{Catalog, Database, Fingerprint, Heading, Service};
use crate::ids::{Role, ServiceId};

/// Why a dialog to a service cannot be secured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Insecurity {
    NoBinding,
    BindingRequested,
    BoundUserHasNoCertificate,
    OwnerHasNoCertificate,
    TargetLacksOwnCertificate,
    TargetLacksSendersCertificate,
    CertificateOwnerLacksControl,
    Tampered,
    /// For the moment in which it is given a key.
    Sealing,
}

impl Insecurity {
    pub(crate) fn of(self, envelope: &Envelope) -> HoldCause {
        HoldCause::Insecure { service: Arc::clone(&envelope.to_service), why: self }
    }
}

impl fmt::Display for Insecurity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoBinding => "it needs a remote service binding to be encrypted outside the cluster, and has none",
            Self::BindingRequested => "the configuration service has been asked for a remote service binding",
            Self::BoundUserHasNoCertificate => "the binding's user owns no certificate that is active and in date",
            Self::OwnerHasNoCertificate => {
                "the initiating service's owner has no active certificate in date whose private key needs no password"
            }
            Self::TargetLacksOwnCertificate => {
                "the target's database lacks the bound user's certificate, in date, with a private key that needs no password"
            }
            Self::TargetLacksSendersCertificate => "the target's database lacks a copy, in date, of the initiator's certificate",
            Self::CertificateOwnerLacksControl => "the owner of the target's certificate lacks CONTROL on that service",
            Self::Tampered => "a message or its acknowledgement was changed on the way",
            Self::Sealing => "it is being given a key",
        })
    }
}

/// The offer with which `service` begins a dialog.
pub(crate) fn make_offer(
    database: &Database,
    service: ServiceId,
    envelope: &Envelope,
    key: SessionKey,
    now: Timestamp,
) -> Result<Offer, Insecurity> {
    let binding = database.binding_to(&envelope.to_service).ok_or(Insecurity::NoBinding)?;
    let recipient =
        database.certificate_of(binding.user, now, |_| true).ok_or(Insecurity::BoundUserHasNoCertificate)?;
    let owner = database.owner_of(Class::Service.of(service));
    let own = || database.certificate_of(owner, now, |each| each.open_key().is_some());
    let sender = if binding.is_anonymous { None } else { Some(own().ok_or(Insecurity::OwnerHasNoCertificate)?) };
    key.offer(envelope, recipient, sender.map(AsRef::as_ref)).ok_or(Insecurity::OwnerHasNoCertificate)
}

/// Who began a dialog.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opener {
    /// `None` if its rights end at its database.
    pub login: Option<Sid>,
    /// Without that, the logins behind it. A DENY counts for them, so that none escapes one by EXECUTE AS.
    pub untrusted_logins: Vec<Sid>,
    pub is_sysadmin: bool,
    /// In that database.
    pub user: PrincipalId,
}

impl Opener {
    pub const SA: Self = Self { login: None, untrusted_logins: Vec::new(), is_sysadmin: true, user: PrincipalId::DBO };

    pub fn new(login: Option<&Login>, user: PrincipalId) -> Self {
        Self {
            login: login.map(|its| its.sid.clone()),
            untrusted_logins: Vec::new(),
            is_sysadmin: login.is_some_and(|its| its.is_sysadmin),
            user,
        }
    }

    /// Whether another database takes its dialogs only with a GRANT. `database` is its own.
    pub(crate) fn needs_grant(&self, catalog: &Catalog, database: &Database) -> bool {
        !self.is_sysadmin && !catalog.is_trusted(database)
    }
}

/// The opener of a dialog that comes from this node.
pub(crate) struct Neighbour<'a> {
    pub opener: &'a Opener,
    /// It has the logins.
    pub master: &'a Database,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Secured {
    pub key: Option<SessionKey>,
    pub far_user: Option<PrincipalId>,
}

/// A service's check of what arrives for it.
pub(crate) struct AccessCheck<'a> {
    pub database: &'a Database,
    pub service: ServiceId,
    pub is_from_peer: bool,
    pub neighbour: Option<Neighbour<'a>>,
    pub now: Timestamp,
}

impl AccessCheck<'_> {
    /// Unseals the run, and gives the dialog's security if it has any.
    pub fn admit_sender(&self, run: &mut Run, endpoint: Option<&Endpoint>) -> Result<Secured, Verdict> {
        let secured = match endpoint {
            Some(endpoint) => Secured { key: endpoint.inbound.key, far_user: endpoint.inbound.far_user },
            None if run.envelope.sender == Role::Initiator => self.vet_initiator(run)?,
            None => return Ok(Secured::default()),
        };
        let wants_encryption = endpoint.map_or(run.envelope.wants_encryption, |its| its.identity.wants_encryption);
        let why = match secured.key {
            _ if !self.is_from_peer => return Ok(secured),
            Some(key) if key.unseal(run).is_some() => return Ok(secured),
            Some(_) => Insecurity::Tampered,
            None if run.seal.is_some() && endpoint.is_some() => return Err(Verdict::Failed(Fault::secured_too_late())),
            None if run.seal.is_some() => return Err(Verdict::Failed(Fault::far_endpoint_gone())),
            None if run.envelope.has_left_cluster && wants_encryption => Insecurity::NoBinding,
            None => return Ok(secured),
        };
        Err(Verdict::Held(why.of(&run.envelope)))
    }

    fn vet_initiator(&self, run: &Run) -> Result<Secured, Verdict> {
        let (key, user) = match run.seal.as_ref().map(|seal| &seal.offer) {
            Some(Some(offer)) => {
                if !run.envelope.has_left_cluster {
                    self.vet_node(&run.envelope)?;
                }
                let (key, user) =
                    self.accept(offer, &run.envelope).map_err(|why| Verdict::Held(why.of(&run.envelope)))?;
                (Some(key), user)
            }
            None if run.envelope.has_left_cluster && !run.envelope.wants_encryption => (None, PrincipalId::PUBLIC),
            None if !run.envelope.has_left_cluster && run.would_open_dialog() => {
                return Ok(Secured { key: None, far_user: self.vet_within_cluster(&run.envelope)? });
            }
            None | Some(None) => return Ok(Secured::default()),
        };
        // A guest that has proved to be nobody is none of the nodes that the service admits.
        let admits_nodes = |service: &Arc<Service>| service.nodes.values().any(|may_send| *may_send);
        if run.envelope.has_left_cluster
            && user == PrincipalId::PUBLIC
            && self.database.services.get(self.service).is_some_and(admits_nodes)
        {
            let (service, database) = (run.envelope.to_service.clone(), self.database.name.clone());
            return Err(Verdict::Held(HoldCause::NodeNotGranted { service, database, node: None }));
        }
        if self.database.token(user).permits(Permission::Send, Class::Service.of(self.service)) {
            Ok(Secured { key, far_user: key.and(Some(user)) })
        } else {
            Err(Verdict::Failed(Fault::send_denied(&run.envelope.to_service)))
        }
    }

    /// Gives the user that the opener is here, if it is of this node and has one.
    pub fn vet_within_cluster(&self, envelope: &Envelope) -> Result<Option<PrincipalId>, Verdict> {
        let database = self.database;
        match self.neighbour.as_ref().map(|neighbour| neighbour.opener) {
            Some(opener) if envelope.from_broker == database.options.broker => return Ok(Some(opener.user)),
            Some(opener) if opener.is_sysadmin => return Ok(Some(PrincipalId::DBO)),
            _ => {}
        }
        let is_node_granted = self.vet_node(envelope)?;
        let user_of = |login: &Sid| Some(database.user_of(self.neighbour.as_ref()?.master.login_with(login)?));
        let opener = self.neighbour.as_ref().map(|neighbour| neighbour.opener);
        let user = opener.and_then(|opener| user_of(opener.login.as_ref()?));
        let user = user.filter(|user| database.token(*user).permits(Permission::Connect, Securable::DATABASE));
        let ruling = |principal| database.token(principal).ruling(Permission::Send, Class::Service.of(self.service));
        let logins = opener.into_iter().flat_map(|opener| opener.login.iter().chain(&opener.untrusted_logins));
        let denial = logins.filter_map(user_of).filter_map(ruling).find(|ruling| *ruling == Ruling::Deny);
        match ruling(PrincipalId::PUBLIC).max(user.and_then(ruling)).max(denial) {
            Some(Ruling::Deny) => Err(Verdict::Failed(Fault::send_denied(&envelope.to_service))),
            None if envelope.preface.needs_grant && !is_node_granted => Err(Verdict::Held(HoldCause::SendNotGranted {
                service: envelope.to_service.clone(),
                database: database.name.clone(),
                user: user.and_then(|user| database.principals.get(user)).map(|user| user.name.clone()),
            })),
            _ => Ok(user),
        }
    }

    /// Whether the node that the dialog comes from has been granted SEND by its name.
    pub fn vet_node(&self, envelope: &Envelope) -> Result<bool, Verdict> {
        let (service, node) = (self.database.services.get(self.service), &envelope.preface.from_node);
        let Some(rules) = service.map(|service| &service.nodes).filter(|rules| self.is_from_peer && !rules.is_empty())
        else {
            return Ok(false);
        };
        match node.as_ref().map(|node| rules.get(node)) {
            Some(Some(true)) => Ok(true),
            Some(Some(false)) => Err(Verdict::Failed(Fault::send_denied(&envelope.to_service))),
            Some(None) if !rules.values().any(|may_send| *may_send) => Ok(false),
            // One that is not known might be one that is denied.
            Some(None) | None => {
                let (service, database) = (envelope.to_service.clone(), self.database.name.clone());
                Err(Verdict::Held(HoldCause::NodeNotGranted { service, database, node: node.clone() }))
            }
        }
    }

    /// Gives the key, and the user that the initiator has proved to be.
    fn accept(&self, offer: &Offer, envelope: &Envelope) -> Result<(SessionKey, PrincipalId), Insecurity> {
        let find = |wanted: Fingerprint| {
            let mut all = self.database.certificates.filed_under(Heading::Fingerprint(wanted)).map(AsRef::as_ref);
            all.find(|each| each.public.is_in_date(self.now))
        };
        let owner = |id| self.database.owner_of(Class::Certificate.of(id));
        let own = find(offer.recipient).filter(|own| own.open_key().is_some());
        let own = own.ok_or(Insecurity::TargetLacksOwnCertificate)?;
        let sender =
            offer.sender.map(|sender| find(sender).ok_or(Insecurity::TargetLacksSendersCertificate)).transpose()?;
        let key = SessionKey::accept(offer, envelope, own, sender).ok_or(Insecurity::Tampered)?;
        if !self.database.token(owner(own.id)).permits(Permission::Control, Class::Service.of(self.service)) {
            return Err(Insecurity::CertificateOwnerLacksControl);
        }
        Ok((key, sender.map_or(PrincipalId::PUBLIC, |sender| owner(sender.id))))
    }
}
