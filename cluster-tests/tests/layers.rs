//! Imports point one way: in a layered crate, each top-level module uses only those that `lib.rs` declares before it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

const LAYERED_CRATES: [&str; 3] = ["txn", "broker", "engine"];

/// The text of each file without its comments, by its path under `src`.
type Sources = BTreeMap<String, String>;

#[test]
fn no_module_uses_one_above_it() {
    for name in LAYERED_CRATES {
        let sources = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../node").join(name).join("src"));
        assert!(layers(&sources).len() > 5, "the modules of {name} were not found");
        assert_eq!(faults(&sources), [""; 0], "in node/{name}");
    }
}

#[test]
fn each_way_of_reaching_up_is_found() {
    let with = |path: &str, text: &str| {
        let files =
            [("lib.rs", "mod low;\npub mod high;"), ("high.rs", "pub struct Top;\nuse crate::low;"), (path, text)];
        faults(&files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect())
    };
    assert_eq!(with("low/part.rs", "use super::sibling;\nuse crate::low::sibling;"), [""; 0]);
    assert_eq!(with("low.rs", "mod tests {\n    use super::*;"), [""; 0]);
    assert_eq!(with("low.rs", "use crate::high::Top;"), ["low.rs uses high, which is above it"]);
    assert_eq!(with("low/mod.rs", "fn f() { super::high::f() }"), ["low/mod.rs uses high, which is above it"]);
    assert_eq!(with("low/part.rs", "use super::super::high;"), ["low/part.rs uses high, which is above it"]);
    for through_root in ["use crate::Top;", "use crate::{high, low};", "use super::*;"] {
        assert_eq!(with("low.rs", through_root), ["low.rs goes through the crate's root, and must name a module"]);
    }
    assert_eq!(with("low.rs", "impl<'a> Top<'a> {"), ["low.rs adds methods to Top, a type of another module"]);
}

fn read(root: &Path) -> Sources {
    let files = WalkDir::new(root).into_iter().map(|entry| entry.unwrap().into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(|path| {
        let text = fs::read_to_string(&path).unwrap();
        let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.strip_prefix(root).unwrap().display().to_string(), code.join("\n").replace("::{super", "::super"))
    });
    sources.collect()
}

/// Lowest first.
fn layers(sources: &Sources) -> Vec<&str> {
    sources["lib.rs"]
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "))
        .map(name)
        .collect()
}

fn faults(sources: &Sources) -> Vec<String> {
    let (layers, mut faults) = (layers(sources), Vec::new());
    let height = |module: &str| layers.iter().position(|layer| *layer == module);
    for (path, text) in sources.iter().filter(|(path, _)| *path != "lib.rs") {
        for used in names_from_root(path, text) {
            if height(used).is_none() {
                faults.push(format!("{path} goes through the crate's root, and must name a module"));
            } else if height(used) > height(name(path)) {
                faults.push(format!("{path} uses {used}, which is above it"));
            }
        }
        // A method can be called without an import, so one that is added from above would hide a circle.
        for extended in text.lines().filter_map(type_of_inherent_impl) {
            let homes = || sources.iter().filter(|(_, text)| defines(text, extended)).map(|(path, _)| name(path));
            if homes().next().is_some() && !homes().any(|home| home == name(path)) {
                faults.push(format!("{path} adds methods to {extended}, a type of another module"));
            }
        }
    }
    faults
}

/// What follows `crate::`, or as many `super::` as lead to the root.
fn names_from_root<'t>(path: &str, text: &'t str) -> Vec<&'t str> {
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let (code, rest) = text.split_once("mod tests {").unwrap_or((text, ""));
    let (tests, more_code) = rest.split_once("\n}").unwrap_or((rest, ""));
    let (up, from_tests) = ("super::".repeat(depth), "super::".repeat(depth + 1));
    let after = |text: &'t str, root: &str| text.split(root).skip(1).map(name).collect::<Vec<_>>();
    [after(text, "crate::"), after(code, &up), after(tests, &from_tests), after(more_code, &up)].concat()
}

fn type_of_inherent_impl(line: &str) -> Option<&str> {
    let head = line.strip_prefix("impl").filter(|head| !head.contains(" for "))?;
    Some(name(if head.starts_with('<') { head.split_once("> ")?.1 } else { head.strip_prefix(' ')? }))
}

fn defines(text: &str, wanted: &str) -> bool {
    ["struct ", "enum ", "type "].iter().any(|keyword| text.split(keyword).skip(1).any(|rest| name(rest) == wanted))
}

/// The one that the text begins with.
fn name(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default()
}
