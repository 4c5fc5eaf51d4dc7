//! A tree as one short line.

use std::fmt::Debug;

/// What a tree's debug form has that tells a test nothing.
const NOISE: &[&str] = &["None", "false", "[]", "With {}", "ModuleOptions{}"];

/// Nodes that merely wrap a value which speaks for itself.
const WRAPPERS: &[&str] = &["Some", "Literal", "Int", "Variable", "Object", "Column", "Stored", "Name"];

/// How the names of those nodes begin that their fields do not tell apart.
const LABELLED: &[&str] = &["Create", "Alter", "Drop", "RollbackAfter", "ModuleOptions"];

/// The debug form without absent and false fields, places, wrappers, quotes and most names of structs.
pub fn show(tree: &impl Debug) -> String {
    let text = format!("{tree:?}");
    node(&mut text.as_str())
}

fn node(rest: &mut &str) -> String {
    if let Some(quoted) = rest.strip_prefix('"') {
        let (text, after) = quoted.split_once('"').unwrap();
        *rest = after;
        return text.replace("\\'", "'");
    }
    let (head, after) = rest.split_at(rest.find(['(', '[', '{', ',', ')', ']', '}']).unwrap_or(rest.len()));
    let head = head.trim();
    *rest = after;
    let Some(open) = rest.chars().next().filter(|c| "([{".contains(*c)) else { return head.into() };
    *rest = &rest[1..];
    let fields = fields(rest, open == '{');
    let values = || fields.iter().map(|(_, value)| value.as_str()).collect::<Vec<_>>();
    match (head, open) {
        ("ObjectName" | "ColumnName", _) => values().join("."),
        ("With", _) if fields.is_empty() => "With {}".into(),
        (_, '[') => format!("[{}]", values().join(", ")),
        (_, '(') if WRAPPERS.contains(&head) => values().concat().replace("false", "off"),
        (_, '(') if values().concat().starts_with(&format!("{head}{{")) => values().concat(),
        (_, '(') => format!("{head}({})", values().join(" ")),
        _ => {
            let label =
                if LABELLED.iter().any(|start| head.starts_with(start)) || head == "Column" { head } else { "" };
            match &fields[..] {
                [(_, value)] if label.is_empty() && value != "true" => value.clone(),
                _ => {
                    let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
                    format!("{label}{{{}}}", fields.join(" "))
                }
            }
        }
    }
}

fn fields(rest: &mut &str, named: bool) -> Vec<(String, String)> {
    let mut fields = Vec::new();
    loop {
        *rest = rest.trim_start_matches([' ', ',']);
        if let Some(after) = rest.strip_prefix([')', ']', '}']) {
            *rest = after;
            return fields;
        }
        let (name, after) = if named { rest.split_once(": ").unwrap() } else { ("", *rest) };
        *rest = after;
        let value = node(rest);
        if !(named && (NOISE.contains(&value.as_str()) || name == "line" || name == "span")) {
            fields.push((name.into(), value));
        }
    }
}
