//! CREATE ENDPOINT and ALTER ENDPOINT.

use std::net::{IpAddr, Ipv6Addr};

use super::{Parser, Result};
use crate::ast::{EndpointClauses, EndpointDdl, EndpointState};
use crate::lexer::{Kind, unquote};

const STATES: &[(&str, EndpointState)] =
    &[("STARTED", EndpointState::Started), ("STOPPED", EndpointState::Stopped), ("DISABLED", EndpointState::Disabled)];

impl Parser<'_> {
    /// After CREATE ENDPOINT.
    pub(super) fn create_endpoint(&mut self) -> Result<EndpointDdl> {
        let (name, clauses) = (self.name()?, self.endpoint_clauses()?);
        if clauses.port.is_none() || !clauses.names_payload {
            return Err(self.syntax_error("both AS TCP (LISTENER_PORT = port) and FOR SERVICE_BROKER"));
        }
        Ok(EndpointDdl::Create { name, clauses })
    }

    /// After ALTER ENDPOINT.
    pub(super) fn alter_endpoint(&mut self) -> Result<EndpointDdl> {
        Ok(EndpointDdl::Alter { name: self.name()?, clauses: self.endpoint_clauses()? })
    }

    fn endpoint_clauses(&mut self) -> Result<EndpointClauses> {
        let mut clauses = EndpointClauses { owner: self.owner()?, ..EndpointClauses::default() };
        if self.at("STATE") {
            self.option(&mut clauses.state, |p| p.expect_one(STATES))?;
        }
        if self.eat("AS") {
            self.refuse("endpoints AS ", &["HTTP"])?;
            self.expect("TCP (")?;
            self.named_options(&["LISTENER_PORT", "LISTENER_IP"], |p, name| match name {
                "LISTENER_PORT" => p.option(&mut clauses.port, Self::integer),
                _ => p.option(&mut clauses.ip, Self::listener_ip),
            })?;
            self.expect(")")?;
        }
        clauses.names_payload = self.eat("FOR");
        if clauses.names_payload {
            self.refuse("endpoints FOR ", &["TSQL", "DATABASE_MIRRORING", "DATA_MIRRORING", "SOAP"])?;
            self.expect("SERVICE_BROKER")?;
            if self.at("(") && !self.at_subquery() && !self.eat("( )") {
                self.parenthesized(|p| p.service_broker_options(&mut clauses))?;
            }
        }
        Ok(clauses)
    }

    /// An IPv4 address needs no quotes, and is then several number tokens.
    fn listener_ip(&mut self) -> Result<IpAddr> {
        if self.eat("ALL") {
            return Ok(Ipv6Addr::UNSPECIFIED.into());
        }
        self.parenthesized(|p| {
            let (start, mut text) = (p.position, String::new());
            if p.at_string() || p.kind() == Kind::DoubleQuoted {
                text = unquote(p.advance());
            } else {
                while p.kind() == Kind::Decimal {
                    text.push_str(p.advance());
                }
            }
            text.parse().map_err(|_| {
                p.position = start;
                p.expected("an IPv4 address, or an IPv6 address in quotes")
            })
        })
    }

    fn service_broker_options(&mut self, clauses: &mut EndpointClauses) -> Result<()> {
        let (mut certificate, mut encryption) = (None, None);
        let names = ["AUTHENTICATION", "ENCRYPTION", "MESSAGE_FORWARDING", "MESSAGE_FORWARD_SIZE"];
        self.named_options(&names, |p, name| match name {
            "AUTHENTICATION" => p.option(&mut certificate, Self::endpoint_authentication),
            "ENCRYPTION" => p.option(&mut encryption, Self::endpoint_encryption),
            "MESSAGE_FORWARDING" => {
                p.option(&mut clauses.forwards, |p| p.expect_one(&[("ENABLED", true), ("DISABLED", false)]))
            }
            _ => p.option(&mut clauses.forward_megabytes, Self::integer),
        })?;
        clauses.certificate = certificate;
        Ok(())
    }

    /// Gives the certificate's name, if there is one.
    fn endpoint_authentication(&mut self) -> Result<Option<String>> {
        let windows = |p: &mut Self| p.eat_any(&["WINDOWS NTLM", "WINDOWS KERBEROS", "WINDOWS NEGOTIATE", "WINDOWS"]);
        let windows_first = windows(self);
        let certificate = self.after("CERTIFICATE", Self::name)?;
        if windows_first || windows(self) || certificate.is_some() {
            Ok(certificate)
        } else {
            Err(self.expected("WINDOWS or CERTIFICATE"))
        }
    }

    fn endpoint_encryption(&mut self) -> Result<()> {
        if self.expect_one(&[("DISABLED", false), ("SUPPORTED", true), ("REQUIRED", true)])? && self.eat("ALGORITHM") {
            self.expect_one(&[("AES RC4", ()), ("RC4 AES", ()), ("AES", ()), ("RC4", ())])?;
        }
        Ok(())
    }
}
