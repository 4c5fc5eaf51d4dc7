//! Logins, users and roles; GRANT, DENY, REVOKE and ALTER AUTHORIZATION; EXECUTE AS and REVERT.

use super::{Parser, Result};
use crate::ast::{
    Expr, Impersonated, Impersonation, Literal, LoginOptions, LoginSource, Membership, NodePermit, ObjectName,
    Password, Permit, PermitVerb, SecurableClass, SecurableName, SecurityDdl, StatementKind, UserOptions, UserSource,
};
use crate::lexer::Kind;

impl Parser<'_> {
    /// After CREATE. `None` if it is not of a login, a user or a role.
    pub(super) fn create_principal(&mut self) -> Result<Option<SecurityDdl>> {
        Ok(Some(if self.eat("LOGIN") {
            let name = self.name()?;
            self.refuse("CREATE LOGIN ", &["FROM EXTERNAL PROVIDER", "FROM ASYMMETRIC KEY"])?;
            let (source, options) = if self.eat("FROM CERTIFICATE") {
                (LoginSource::Certificate(self.name()?), LoginOptions::default())
            } else if self.eat("FROM WINDOWS") {
                let options = self.eat_with_options().then(|| self.login_options(&[])).transpose()?;
                (LoginSource::Windows, options.unwrap_or_default())
            } else {
                self.expect("WITH")?;
                (LoginSource::Password, self.login_options(&["PASSWORD", "SID", "CHECK_POLICY", "CHECK_EXPIRATION"])?)
            };
            if source == LoginSource::Password && options.password.is_none() {
                return Err(self.syntax_error("PASSWORD among the login's options"));
            }
            SecurityDdl::CreateLogin { name, source, options }
        } else if self.eat("USER") {
            self.create_user()?
        } else if self.eat("ROLE") {
            SecurityDdl::CreateRole { name: self.name()?, owner: self.owner()? }
        } else {
            return Ok(None);
        }))
    }

    /// After ALTER.
    pub(super) fn alter_principal(&mut self) -> Result<Option<SecurityDdl>> {
        Ok(Some(if self.eat("LOGIN") {
            let name = self.name()?;
            let options = match self.eat_one(&[("ENABLE", false), ("DISABLE", true)]) {
                None => {
                    self.expect("WITH")?;
                    self.login_options(&["PASSWORD", "OLD_PASSWORD", "NAME", "CHECK_POLICY", "CHECK_EXPIRATION"])?
                }
                is_disabled => LoginOptions { is_disabled, ..LoginOptions::default() },
            };
            SecurityDdl::AlterLogin { name, options }
        } else if self.eat("USER") {
            let name = self.name()?;
            self.expect("WITH")?;
            SecurityDdl::AlterUser { name, options: self.user_options(&["NAME", "LOGIN", "PASSWORD", "OLD_PASSWORD"])? }
        } else if let Some(is_server_role) = self.eat_one(&[("ROLE", false), ("SERVER ROLE", true)]) {
            let role = self.principal()?;
            if !is_server_role && self.eat("WITH NAME =") {
                return Ok(Some(SecurityDdl::RenameRole { name: role, new_name: self.name()? }));
            }
            let joins = self.expect_one(&[("ADD MEMBER", true), ("DROP MEMBER", false)])?;
            SecurityDdl::Membership(Membership { role, is_server_role, member: self.principal()?, joins })
        } else if self.eat("AUTHORIZATION ON") {
            let securable = self.securable()?;
            self.expect("TO")?;
            let owner = if self.eat("SCHEMA OWNER") { None } else { Some(self.principal()?) };
            SecurityDdl::AlterAuthorization { securable, owner }
        } else {
            return Ok(None);
        }))
    }

    /// After DROP.
    pub(super) fn drop_principal(&mut self) -> Result<Option<SecurityDdl>> {
        let Some(is_role) = self.eat_one(&[("USER", false), ("ROLE", true)]) else {
            return self.after("LOGIN", |p| p.name().map(SecurityDdl::DropLogin));
        };
        Ok(Some(SecurityDdl::DropPrincipal { if_exists: self.eat("IF EXISTS"), name: self.principal()?, is_role }))
    }

    /// After CREATE USER.
    fn create_user(&mut self) -> Result<SecurityDdl> {
        let name = self.name()?;
        let source = if self.eat("WITHOUT LOGIN") {
            Some(UserSource::Nothing)
        } else if self.eat_any(&["FOR", "FROM"]) {
            self.refuse("a user for a ", &["ASYMMETRIC KEY", "EXTERNAL PROVIDER"])?;
            let is_login = self.expect_one(&[("LOGIN", true), ("CERTIFICATE", false)])?;
            Some(self.name().map(if is_login { UserSource::Login } else { UserSource::Certificate })?)
        } else {
            None
        };
        let own: &[_] = if source.is_none() { &["PASSWORD", "SID"] } else { &[] };
        let options = self.eat_with_options().then(|| self.user_options(own)).transpose()?.unwrap_or_default();
        let implied = if options.password.is_some() { UserSource::Nothing } else { UserSource::Login(name.clone()) };
        Ok(SecurityDdl::CreateUser { name, source: source.unwrap_or(implied), options })
    }

    /// After WITH. `own` has the options that not every statement takes.
    fn user_options(&mut self, own: &[&str]) -> Result<UserOptions> {
        let mut options = UserOptions::default();
        let names = [own, &["DEFAULT_SCHEMA", "DEFAULT_LANGUAGE", "ALLOW_ENCRYPTED_VALUE_MODIFICATIONS"]].concat();
        self.named_options(&names, |p, name| match name {
            "NAME" => p.option(&mut options.name, Self::name),
            "LOGIN" => p.option(&mut options.login, Self::name),
            "PASSWORD" => p.option(&mut options.password, Self::password),
            "OLD_PASSWORD" => p.option(&mut options.old_password, Self::password),
            "SID" => p.option(&mut options.sid, Self::binary),
            "DEFAULT_SCHEMA" => {
                p.option(&mut options.default_schema, |p| if p.eat("NULL") { Ok("dbo".into()) } else { p.name() })
            }
            "DEFAULT_LANGUAGE" => {
                p.option(&mut None, |p| if p.eat_any(&["NONE", "1033"]) { Ok(()) } else { p.language() })
            }
            _ => p.option(&mut None, Self::on_or_off),
        })?;
        if options.password.is_none() && (options.old_password.is_some() || options.sid.is_some()) {
            return Err(self.syntax_error("PASSWORD among the user's options"));
        }
        Ok(options)
    }

    /// Likewise.
    fn login_options(&mut self, own: &[&str]) -> Result<LoginOptions> {
        let mut options = LoginOptions::default();
        let names = [own, &["DEFAULT_DATABASE", "DEFAULT_LANGUAGE"]].concat();
        self.named_options(&names, |p, name| match name {
            "PASSWORD" => p.option(&mut options.password, Self::login_password),
            "OLD_PASSWORD" => p.option(&mut options.old_password, Self::password),
            "SID" => p.option(&mut options.sid, Self::binary),
            "NAME" => p.option(&mut options.name, Self::name),
            "DEFAULT_DATABASE" => p.option(&mut options.default_database, Self::name),
            "DEFAULT_LANGUAGE" => p.option(&mut None, Self::language),
            "CHECK_POLICY" => p.option(&mut options.checks_policy, Self::on_or_off),
            _ => p.option(&mut options.checks_expiration, Self::on_or_off),
        })?;
        if options.password.is_none() && options.old_password.is_some() {
            return Err(self.syntax_error("PASSWORD among the login's options"));
        }
        Ok(options)
    }

    fn language(&mut self) -> Result<()> {
        let name = self.name()?;
        if crate::is_english(&name) { Ok(()) } else { Err(self.unsupported(format!("the language {name}"))) }
    }

    fn login_password(&mut self) -> Result<Password> {
        if self.kind() == Kind::Binary {
            return Err(self.unsupported("a HASHED password"));
        }
        let password = self.password()?;
        self.refuse("a password with ", &["MUST_CHANGE", "HASHED"])?;
        self.eat("UNLOCK");
        Ok(password)
    }

    pub(super) fn password(&mut self) -> Result<Password> {
        self.string().map(Password)
    }

    pub(super) fn binary(&mut self) -> Result<Vec<u8>> {
        match (self.kind() == Kind::Binary).then(|| self.simple_value()).transpose()? {
            Some(Expr::Literal(Literal::Binary(bytes))) => Ok(bytes),
            _ => Err(self.expected("a binary value")),
        }
    }

    fn principal(&mut self) -> Result<String> {
        if self.eat("PUBLIC") { Ok("public".to_owned()) } else { self.name() }
    }

    fn securable(&mut self) -> Result<SecurableName> {
        self.refuse(
            "permissions on ",
            &["ASSEMBLY ::", "ASYMMETRIC KEY", "SYMMETRIC KEY", "SERVER ROLE", "APPLICATION ROLE"],
        )?;
        let written = SecurableClass::NAMES.iter().find(|(name, _)| self.eat(&format!("{name} ::")));
        let class = written.map_or(SecurableClass::Object, |(_, class)| *class);
        let name = match class {
            SecurableClass::Object | SecurableClass::Type | SecurableClass::XmlSchemaCollection => {
                self.object_name()?
            }
            _ => ObjectName::bare(self.name()?),
        };
        Ok(SecurableName { class, name })
    }

    pub(super) fn permit(&mut self) -> Result<StatementKind> {
        let verb = self.expect_one(&[
            ("GRANT", PermitVerb::Grant),
            ("DENY", PermitVerb::Deny),
            ("REVOKE", PermitVerb::Revoke),
        ])?;
        let option_alone = verb == PermitVerb::Revoke && self.eat("GRANT OPTION FOR");
        let (permissions, securable) = (self.list(Self::permission)?, self.after("ON", Self::securable)?);
        if self.at("(") {
            return Err(self.unsupported("permissions on columns"));
        }
        if verb != PermitVerb::Revoke || !self.eat("FROM") {
            self.expect("TO")?;
        }
        // A user may be named `node`, and another statement may follow it with no semicolon.
        if permissions == ["SEND"]
            && let Some(SecurableName { class: SecurableClass::Service, name }) = &securable
            && self.eat_before_name("NODE")
        {
            let nodes = self.list(|parser| {
                parser.eat_before_name("NODE");
                parser.name()
            })?;
            if option_alone || self.at("WITH GRANT OPTION") || self.at("CASCADE") {
                return Err(self.unsupported("the grant option for nodes"));
            }
            let permit = NodePermit { verb, service: name.name.clone(), nodes };
            return Ok(StatementKind::SecurityDdl(Box::new(SecurityDdl::PermitNodes(permit))));
        }
        let principals = self.list(Self::principal)?;
        let grant_option = option_alone || (verb == PermitVerb::Grant && self.eat("WITH GRANT OPTION"));
        let (cascade, grantor) = (verb != PermitVerb::Grant && self.eat("CASCADE"), self.after("AS", Self::principal)?);
        let permit = Permit { verb, permissions, securable, principals, grant_option, cascade, grantor };
        Ok(StatementKind::SecurityDdl(Box::new(SecurityDdl::Permit(permit))))
    }

    fn permission(&mut self) -> Result<String> {
        let mut words = Vec::new();
        while matches!(self.kind(), Kind::Word | Kind::Reserved)
            && !self.at_any(&["ON", "TO", "FROM"])
            && words.len() < 8
        {
            words.push(self.option_name()?);
        }
        if words.is_empty() { Err(self.expected("a permission")) } else { Ok(words.join(" ")) }
    }

    /// After AS.
    pub(super) fn impersonated(&mut self) -> Result<Impersonated> {
        let is_user = self.expect_one(&[("USER =", true), ("LOGIN =", false)])?;
        self.simple_value().map(if is_user { Impersonated::User } else { Impersonated::Login })
    }

    pub(super) fn impersonation(&mut self) -> Result<StatementKind> {
        if self.eat("REVERT") {
            let cookie = self.after("WITH COOKIE =", Self::simple_value)?;
            return Ok(StatementKind::Impersonation(Box::new(Impersonation::Revert { cookie })));
        }
        self.advance();
        self.expect("AS")?;
        let who = if self.eat("CALLER") { Impersonated::Caller } else { self.impersonated()? };
        let (no_revert, cookie_variable) =
            (self.eat("WITH NO REVERT"), self.after("WITH COOKIE INTO", Self::variable)?);
        Ok(StatementKind::Impersonation(Box::new(Impersonation::As { who, no_revert, cookie_variable })))
    }
}
