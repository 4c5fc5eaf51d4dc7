//! Internal to Duologue: the commit log and its checkpoints.
