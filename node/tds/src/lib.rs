//! Internal to Duologue: the SQL Server wire protocol.
