//! The results as JUnit XML, which build servers read.

use std::time::Duration;

use quick_xml::escape::escape;

use super::Outcome;

/// Control characters have been spelt out already. These two are the others that XML cannot hold.
fn text(text: &str) -> String {
    escape(text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

pub(super) fn document(outcomes: &[Outcome]) -> String {
    let failures = outcomes.iter().filter(|outcome| outcome.failure.is_some()).count();
    let seconds = outcomes.iter().map(|outcome| outcome.took).sum::<Duration>().as_secs_f64();
    let totals = format!(r#"tests="{}" failures="{failures}" errors="0" time="{seconds:.3}""#, outcomes.len());
    let cases: String = outcomes.iter().map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n<testsuite name=\"duologue\" {totals}>\n{cases}</testsuite>\n</testsuites>\n"
    )
}

fn case(Outcome { name, took, output, failure }: &Outcome) -> String {
    let failure = failure.as_ref().map(|failure| {
        let summary = failure.reason.lines().take(2).collect::<Vec<_>>().join(": ");
        format!(
            "<failure message=\"{}\">{}\n{}</failure>\n",
            text(&summary),
            text(&failure.reason),
            text(&failure.evidence)
        )
    });
    let (name, seconds, failure, output) = (text(name), took.as_secs_f64(), failure.unwrap_or_default(), text(output));
    format!(
        "<testcase classname=\"duologue\" name=\"{name}\" time=\"{seconds:.3}\">\n{failure}<system-out>{output}</system-out>\n</testcase>\n"
    )
}
