//! Internal to Duologue: sessions that run T-SQL over tables and the broker.
