//! Logins, users, roles, permissions, keys, certificates and remote service bindings.

use std::fmt;

use super::{Expr, ObjectName};

#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecurityDdl {
    CreateLogin {
        name: String,
        source: LoginSource,
        options: LoginOptions,
    },
    AlterLogin {
        name: String,
        options: LoginOptions,
    },
    DropLogin(String),
    CreateUser {
        name: String,
        source: UserSource,
        options: UserOptions,
    },
    AlterUser {
        name: String,
        options: UserOptions,
    },
    CreateRole {
        name: String,
        owner: Option<String>,
    },
    RenameRole {
        name: String,
        new_name: String,
    },
    DropPrincipal {
        name: String,
        is_role: bool,
        if_exists: bool,
    },
    Membership(Membership),
    Permit(Permit),
    PermitNodes(NodePermit),
    /// `owner` is `None` for SCHEMA OWNER.
    AlterAuthorization {
        securable: SecurableName,
        owner: Option<String>,
    },
    MasterKey(MasterKey),
    CreateCertificate(CreateCertificate),
    AlterCertificate {
        name: String,
        change: CertificateChange,
    },
    BackupCertificate {
        name: String,
        file: String,
        private_key: Option<PrivateKeyFile>,
    },
    DropCertificate(String),
    /// `user` is present.
    CreateBinding {
        name: String,
        owner: Option<String>,
        service: String,
        options: BindingOptions,
    },
    AlterBinding {
        name: String,
        options: BindingOptions,
    },
    DropBinding(String),
    Sign(Signing),
}

/// Each option is `None` unless it is written. `DEFAULT_LANGUAGE = us_english` is read and dropped.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LoginOptions {
    pub password: Option<Password>,
    pub old_password: Option<Password>,
    pub default_database: Option<String>,
    pub sid: Option<Vec<u8>>,
    pub name: Option<String>,
    pub checks_policy: Option<bool>,
    pub checks_expiration: Option<bool>,
    pub is_disabled: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Membership {
    pub role: String,
    pub is_server_role: bool,
    pub member: String,
    pub joins: bool,
}

/// GRANT, DENY or REVOKE.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permit {
    pub verb: PermitVerb,
    /// In upper case, with single spaces. They are not checked.
    pub permissions: Vec<String>,
    /// `None` for the database or the server, as the permission implies.
    pub securable: Option<SecurableName>,
    pub principals: Vec<String>,
    /// `WITH GRANT OPTION`, or `GRANT OPTION FOR`.
    pub grant_option: bool,
    pub cascade: bool,
    pub grantor: Option<String>,
}

/// `GRANT SEND ON SERVICE::s TO NODE n`, or DENY or REVOKE.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodePermit {
    pub verb: PermitVerb,
    pub service: String,
    pub nodes: Vec<String>,
}

impl NodePermit {
    /// The statement with the nodes in the place of principals.
    pub fn as_permit(&self) -> Permit {
        let securable = Some(SecurableName { class: SecurableClass::Service, name: ObjectName::bare(&*self.service) });
        Permit {
            verb: self.verb,
            permissions: vec!["SEND".to_owned()],
            securable,
            principals: self.nodes.clone(),
            grant_option: false,
            cascade: false,
            grantor: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PermitVerb {
    Grant,
    Deny,
    Revoke,
}

/// Only what lives in a schema has a name of more than one part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SecurableName {
    pub class: SecurableClass,
    pub name: ObjectName,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecurableClass {
    Object,
    Type,
    XmlSchemaCollection,
    Schema,
    Database,
    User,
    Role,
    MessageType,
    Contract,
    Service,
    Route,
    Binding,
    Certificate,
    Login,
    Endpoint,
}

impl SecurableClass {
    pub const NAMES: &[(&str, Self)] = &[
        ("OBJECT", Self::Object),
        ("TYPE", Self::Type),
        ("XML SCHEMA COLLECTION", Self::XmlSchemaCollection),
        ("SCHEMA", Self::Schema),
        ("DATABASE", Self::Database),
        ("USER", Self::User),
        ("ROLE", Self::Role),
        ("MESSAGE TYPE", Self::MessageType),
        ("CONTRACT", Self::Contract),
        ("SERVICE", Self::Service),
        ("TOPIC", Self::Service),
        ("ROUTE", Self::Route),
        ("REMOTE SERVICE BINDING", Self::Binding),
        ("CERTIFICATE", Self::Certificate),
        ("LOGIN", Self::Login),
        ("ENDPOINT", Self::Endpoint),
    ];
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MasterKey {
    Create(Option<Password>),
    Regenerate(Password),
    /// `ADD ENCRYPTION BY SERVICE MASTER KEY`
    OpenAutomatically,
    Open(Password),
    Close,
    Drop,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreateCertificate {
    pub name: String,
    pub owner: Option<String>,
    pub source: CertificateSource,
    pub private_key: Option<PrivateKeyFile>,
    pub is_active: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CertificateSource {
    New { subject: String, starts: Option<String>, expires: Option<String>, password: Option<Password> },
    File(String),
    Binary(Vec<u8>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CertificateChange {
    Active(bool),
    RemovePrivateKey,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PrivateKeyFile {
    pub file: String,
    pub decryption: Option<Password>,
    pub encryption: Option<Password>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BindingOptions {
    pub user: Option<String>,
    pub is_anonymous: Option<bool>,
}

/// EXECUTE AS and REVERT as statements.
#[derive(Debug, Clone, PartialEq)]
pub enum Impersonation {
    As { who: Impersonated, no_revert: bool, cookie_variable: Option<String> },
    Revert { cookie: Option<Expr> },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Impersonated {
    User(Expr),
    Login(Expr),
    Caller,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoginSource {
    /// The options have it.
    Password,
    Certificate(String),
    Windows,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UserSource {
    Login(String),
    Certificate(String),
    /// WITHOUT LOGIN, or with a password among the options.
    Nothing,
}

/// Each option is `None` unless it is written. `DEFAULT_SCHEMA = NULL` arrives as `dbo`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserOptions {
    pub name: Option<String>,
    pub login: Option<String>,
    pub default_schema: Option<String>,
    pub password: Option<Password>,
    pub old_password: Option<Password>,
    pub sid: Option<Vec<u8>>,
}

/// `{ADD | DROP} [COUNTER] SIGNATURE`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signing {
    pub adds: bool,
    pub is_counter: bool,
    pub module: ObjectName,
    pub signers: Vec<Signer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer {
    pub certificate: String,
    pub password: Option<Password>,
    /// One that was made before.
    pub signature: Option<Vec<u8>>,
}
