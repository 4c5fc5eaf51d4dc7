//! Internal to Duologue: the HTTP interface.
