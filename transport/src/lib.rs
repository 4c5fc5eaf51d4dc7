//! Internal to Duologue: QUIC links, certificates and frames.
