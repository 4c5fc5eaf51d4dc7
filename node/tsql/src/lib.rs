//! Internal to Duologue: T-SQL text to syntax trees.
