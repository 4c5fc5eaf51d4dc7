//! Internal to Duologue: dialogs, routes, locks and the actors.
