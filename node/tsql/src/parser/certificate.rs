//! Master keys, certificates, signatures and remote service bindings.

use super::{Parser, Result};
use crate::ast::{
    BindingOptions, CertificateChange, CertificateSource, CreateCertificate, MasterKey, PrivateKeyFile, SecurityDdl,
    Signer, Signing, StatementKind,
};

impl Parser<'_> {
    /// After CREATE. `None` if it is of something else.
    pub(super) fn create_key_object(&mut self) -> Result<Option<SecurityDdl>> {
        Ok(Some(if self.eat("MASTER KEY") {
            SecurityDdl::MasterKey(MasterKey::Create(self.after("ENCRYPTION BY PASSWORD =", Self::password)?))
        } else if self.eat("CERTIFICATE") {
            SecurityDdl::CreateCertificate(self.create_certificate()?)
        } else if self.eat_to_create("REMOTE SERVICE BINDING") {
            let (name, owner) = (self.name()?, self.owner()?);
            self.expect("TO SERVICE")?;
            let (service, options) = (self.string()?, self.binding_options()?);
            if options.user.is_none() {
                return Err(self.syntax_error("USER among the binding's options"));
            }
            SecurityDdl::CreateBinding { name, owner, service, options }
        } else {
            return Ok(None);
        }))
    }

    /// After ALTER.
    pub(super) fn alter_key_object(&mut self) -> Result<Option<SecurityDdl>> {
        Ok(Some(if self.eat("MASTER KEY ADD ENCRYPTION BY SERVICE MASTER KEY") {
            SecurityDdl::MasterKey(MasterKey::OpenAutomatically)
        } else if self.eat("MASTER KEY") {
            self.refuse("ALTER MASTER KEY ", &["ADD ENCRYPTION BY PASSWORD", "DROP ENCRYPTION"])?;
            self.eat("FORCE");
            self.expect("REGENERATE WITH ENCRYPTION BY PASSWORD =")?;
            SecurityDdl::MasterKey(MasterKey::Regenerate(self.password()?))
        } else if self.eat("CERTIFICATE") {
            let name = self.name()?;
            self.refuse("ALTER CERTIFICATE ", &["WITH PRIVATE KEY"])?;
            let change = if self.eat("REMOVE PRIVATE KEY") {
                CertificateChange::RemovePrivateKey
            } else {
                self.expect("WITH ACTIVE FOR BEGIN_DIALOG =")?;
                CertificateChange::Active(self.on_or_off()?)
            };
            SecurityDdl::AlterCertificate { name, change }
        } else if self.eat("REMOTE SERVICE BINDING") {
            SecurityDdl::AlterBinding { name: self.name()?, options: self.binding_options()? }
        } else {
            return Ok(None);
        }))
    }

    /// After DROP.
    pub(super) fn drop_key_object(&mut self) -> Result<Option<SecurityDdl>> {
        if self.eat("MASTER KEY") {
            Ok(Some(SecurityDdl::MasterKey(MasterKey::Drop)))
        } else if self.eat("CERTIFICATE") {
            self.name().map(SecurityDdl::DropCertificate).map(Some)
        } else {
            self.eat_to_drop("REMOTE SERVICE BINDING").then(|| self.name().map(SecurityDdl::DropBinding)).transpose()
        }
    }

    /// OPEN MASTER KEY, CLOSE MASTER KEY or BACKUP CERTIFICATE.
    pub(super) fn key_statement(&mut self) -> Result<StatementKind> {
        let statement = if self.eat("CLOSE MASTER KEY") {
            SecurityDdl::MasterKey(MasterKey::Close)
        } else if self.eat("OPEN MASTER KEY") {
            self.expect("DECRYPTION BY PASSWORD =")?;
            SecurityDdl::MasterKey(MasterKey::Open(self.password()?))
        } else {
            self.expect("BACKUP CERTIFICATE")?;
            let name = self.name()?;
            self.expect("TO FILE =")?;
            SecurityDdl::BackupCertificate { name, file: self.string()?, private_key: self.private_key_file()? }
        };
        Ok(StatementKind::SecurityDdl(Box::new(statement)))
    }

    pub(super) fn signing(&mut self) -> Result<StatementKind> {
        let (adds, is_counter) = (self.expect_one(&[("ADD", true), ("DROP", false)])?, self.eat("COUNTER"));
        self.expect(if adds { "SIGNATURE TO" } else { "SIGNATURE FROM" })?;
        self.eat("OBJECT ::");
        let module = self.local_name()?;
        self.expect("BY")?;
        let signers = self.list(|p| {
            p.refuse("a signature by an ", &["ASYMMETRIC KEY"])?;
            p.expect("CERTIFICATE")?;
            let (certificate, password) = (p.name()?, p.after("WITH PASSWORD =", Self::password)?);
            Ok(Signer { certificate, password, signature: p.after("WITH SIGNATURE =", Self::binary)? })
        })?;
        Ok(StatementKind::SecurityDdl(Box::new(SecurityDdl::Sign(Signing { adds, is_counter, module, signers }))))
    }

    fn create_certificate(&mut self) -> Result<CreateCertificate> {
        let (name, owner) = (self.name()?, self.owner()?);
        self.refuse("CREATE CERTIFICATE ", &["FROM ASSEMBLY", "FROM EXECUTABLE FILE"])?;
        let (source, private_key) = if self.eat("FROM FILE =") {
            (CertificateSource::File(self.string()?), self.private_key_file()?)
        } else if self.eat("FROM BINARY =") {
            (CertificateSource::Binary(self.binary()?), self.private_key_file()?)
        } else {
            (self.new_certificate()?, None)
        };
        let is_active = self.after("ACTIVE FOR BEGIN_DIALOG =", Self::on_or_off)?.unwrap_or(true);
        Ok(CreateCertificate { name, owner, source, private_key, is_active })
    }

    fn new_certificate(&mut self) -> Result<CertificateSource> {
        let password = self.after("ENCRYPTION BY PASSWORD =", Self::password)?;
        let (mut subject, mut starts, mut expires) = (None, None, None);
        self.expect("WITH")?;
        self.named_options(&["SUBJECT", "START_DATE", "EXPIRY_DATE"], |p, name| match name {
            "SUBJECT" => p.option(&mut subject, Self::string),
            "START_DATE" => p.option(&mut starts, Self::string),
            _ => p.option(&mut expires, Self::string),
        })?;
        let subject = subject.ok_or_else(|| self.syntax_error("SUBJECT among the certificate's options"))?;
        Ok(CertificateSource::New { subject, starts, expires, password })
    }

    fn private_key_file(&mut self) -> Result<Option<PrivateKeyFile>> {
        self.refuse("a certificate ", &["WITH FORMAT"])?;
        if !self.eat("WITH PRIVATE KEY") {
            return Ok(None);
        }
        let (mut file, mut decryption, mut encryption) = (None, None, None);
        let by_password = |p: &mut Self| p.expect("BY PASSWORD =").and_then(|()| p.password());
        self.expect("(")?;
        self.named_options(&["FILE", "DECRYPTION", "ENCRYPTION", "BINARY"], |p, name| match name {
            "FILE" => p.option(&mut file, Self::string),
            "DECRYPTION" => p.option_without_sign(&mut decryption, by_password),
            "ENCRYPTION" => p.option_without_sign(&mut encryption, by_password),
            _ => Err(p.unsupported("a private key given as BINARY")),
        })?;
        let file = file.ok_or_else(|| self.syntax_error("FILE among the private key's options"))?;
        self.expect(")").map(|()| Some(PrivateKeyFile { file, decryption, encryption }))
    }

    fn binding_options(&mut self) -> Result<BindingOptions> {
        let mut options = BindingOptions::default();
        self.expect("WITH")?;
        self.named_options(&["USER", "ANONYMOUS"], |p, name| match name {
            "USER" => p.option(&mut options.user, Self::name),
            _ => p.option(&mut options.is_anonymous, Self::on_or_off),
        })?;
        Ok(options)
    }
}
