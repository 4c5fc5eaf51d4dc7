//! The node's endpoint. `WINDOWS` authentication and `ENCRYPTION` are read and dropped.

use std::net::IpAddr;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EndpointDdl {
    Create { name: String, clauses: EndpointClauses },
    Alter { name: String, clauses: EndpointClauses },
    Drop(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EndpointClauses {
    pub owner: Option<String>,
    pub state: Option<EndpointState>,
    /// Always there in a CREATE.
    pub port: Option<i64>,
    /// `ALL` is `::`.
    pub ip: Option<IpAddr>,
    /// Whether `FOR SERVICE_BROKER` is written, with or without options.
    pub names_payload: bool,
    /// The inner `None` is AUTHENTICATION without a certificate.
    pub certificate: Option<Option<String>>,
    pub forwards: Option<bool>,
    pub forward_megabytes: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndpointState {
    Started,
    Stopped,
    Disabled,
}
