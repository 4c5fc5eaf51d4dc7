//! Internal to Duologue: T-SQL's types, values, functions and error numbers.
