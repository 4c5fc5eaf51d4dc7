//! Identifiers. None is ever reused, so a stale one finds nothing.

/// The ids below it are the built-ins'.
pub const FIRST_USER_ID: i32 = 65536;

/// Declares ids that wrap a number.
#[macro_export]
macro_rules! number_ids {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub $inner);

        impl From<$inner> for $name {
            fn from(number: $inner) -> Self {
                Self(number)
            }
        }

        impl From<$name> for $inner {
            fn from(id: $name) -> Self {
                id.0
            }
        }
    )*};
}

number_ids! {
    DatabaseId(i32);
    SchemaId(i32);
    /// A queue, a table, a procedure or anything else that a schema can hold.
    ObjectId(i32);
    /// A user or role of a database, or a login or role of the node. The two kinds are numbered apart.
    PrincipalId(i32);
    CertificateId(i32);
    /// One of the node's rising numbers. A conversation handle can come back after WITH CLEANUP; its endpoint's serial cannot.
    Serial(u64);
    /// Unique within one kernel.
    TransactionId(u64);
}

impl DatabaseId {
    /// Owns the keys that belong to the node as a whole.
    pub const NODE: Self = Self(0);
    pub const MASTER: Self = Self(1);
    pub const TEMPDB: Self = Self(2);
    /// Its routes classify the messages that come from other nodes.
    pub const MSDB: Self = Self(4);

    pub fn is_system(self) -> bool {
        self <= Self::MSDB
    }
}

impl SchemaId {
    /// For objects that live outside any schema.
    pub const NONE: Self = Self(0);
    pub const DBO: Self = Self(1);
}

/// The ids are SQL Server's.
impl PrincipalId {
    pub const PUBLIC: Self = Self(0);
    pub const DBO: Self = Self(1);
    pub const GUEST: Self = Self(2);
    pub const DB_OWNER: Self = Self(16384);
    pub const DB_ACCESS_ADMIN: Self = Self(16385);
    pub const DB_SECURITY_ADMIN: Self = Self(16386);
    pub const DB_DDL_ADMIN: Self = Self(16387);
    pub const DB_DATA_READER: Self = Self(16390);
    pub const DB_DATA_WRITER: Self = Self(16391);
    pub const DB_DENY_DATA_READER: Self = Self(16392);
    pub const DB_DENY_DATA_WRITER: Self = Self(16393);

    pub const SA: Self = Self(1);
    pub const SERVER_PUBLIC: Self = Self(2);
    pub const SYSADMIN: Self = Self(3);
}
