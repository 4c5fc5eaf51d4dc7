//! Internal to Duologue: tests of real nodes.
