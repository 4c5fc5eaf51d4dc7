//! The SQL examples of the README and of `docs/`.
//!
//! Each page has a node of its own, on which `duologue run` runs each `sql` block in turn, as a script. If a `text`
//! block follows with no prose between them, it is all that the script prints. Otherwise the script has to succeed.
//! The tutorial has two nodes, and each of its scripts names one.

use std::fs;
use std::path::Path;

use anyhow::Result;
use duologue_cluster_tests::{Cluster, Finished, Process, duologue, repository};

const TUTORIAL: &str = "docs/tutorial.md";

#[derive(Debug, PartialEq)]
struct Example {
    line: usize,
    script: String,
    shown_output: Option<String>,
}

impl Example {
    fn check(&self, page: &Path, run: Finished) {
        let (printed, place) = (run.stdout + &run.stderr, format!("{}:{}", page.display(), self.line));
        match &self.shown_output {
            Some(shown) => assert!(printed == *shown, "the example at {place} prints:\n{printed}"),
            None => assert!(run.code == Some(0), "the example at {place} fails:\n{printed}"),
        }
    }
}

fn examples(page: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    let mut lines = page.lines().zip(1..);
    let mut follows_script = false;
    while let Some((text, line)) = lines.next() {
        let Some(language) = text.trim().strip_prefix("```") else {
            follows_script &= text.trim().is_empty();
            continue;
        };
        let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
        let body: String = body.flat_map(|text| [text, "\n"]).collect();
        match (language, examples.last_mut()) {
            ("sql", _) => examples.push(Example { line, script: body, shown_output: None }),
            ("text", Some(example)) if follows_script => example.shown_output = Some(body),
            _ => {}
        }
        follows_script = language == "sql";
    }
    examples
}

/// Gives the number of examples.
async fn check_page(page: &Path) -> Result<usize> {
    let (examples, data) = (examples(&fs::read_to_string(page)?), tempfile::tempdir()?);
    for example in &examples {
        example.check(
            page,
            Process::run(duologue().args(["run", "-", "--data"]).arg(data.path()), &example.script).await?,
        );
    }
    Ok(examples.len())
}

#[tokio::test]
async fn every_example_runs_and_prints_what_is_shown() -> Result<()> {
    assert!(check_page(&repository().join("README.md")).await? > 0);
    for entry in fs::read_dir(repository().join("docs"))? {
        let page = entry?.path();
        if page.extension().is_some_and(|extension| extension == "md") && !page.ends_with(TUTORIAL) {
            check_page(&page).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_tutorial_works_across_two_nodes() -> Result<()> {
    let (cluster, page) = (Cluster::start(["shop", "depot"]).await?, repository().join(TUTORIAL));
    let [shop, depot] = &cluster.nodes;
    let text = fs::read_to_string(&page)?.replace("127.0.0.1:14331", &shop.ports.quic.to_string());
    let examples = examples(&text.replace("127.0.0.1:14341", &depot.ports.quic.to_string()));
    assert!(examples.last().is_some_and(|last| last.shown_output.is_some()));
    for example in examples {
        let node = if example.script.starts_with("-- On the shop") { shop } else { depot };
        example.check(&page, node.client(&["run", "-"], &example.script).await?);
    }
    Ok(())
}

#[test]
fn output_belongs_to_the_script_just_before_it() {
    let page = "```sql\nA\n```\n\n```text\na\n```\n```sql\nB\n```\nProse.\n```text\nb\n```\n";
    let first = Example { line: 1, script: "A\n".into(), shown_output: Some("a\n".into()) };
    assert_eq!(examples(page), [first, Example { line: 8, script: "B\n".into(), shown_output: None }]);
}
