//! `duologue diagnose`

use std::io::{self, Write};

use anyhow::Result;
use duologue_values::Value;

use crate::connection::{Connection, Target, Work, literal};
use crate::print::text::one_line;
use crate::process::{Exit, StopSignals};

/// Find out why messages do not arrive, and what mends it
///
/// It looks at one conversation, at one that has not begun, or else at the whole database. Without --database it takes
/// every database. The exit code is 1 if there is an ERROR finding, or a database that the login may not enter.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("node").args(["server", "data"]).required(true)))]
pub struct Args {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    subject: Subject,
}

#[derive(Default, clap::Args)]
struct Subject {
    /// The handle of a conversation
    #[arg(long, value_name = "HANDLE", conflicts_with = "from_service", requires = "database")]
    conversation: Option<String>,

    /// The service that would begin a dialog
    #[arg(long, value_name = "NAME", requires_all = ["to_service", "database"])]
    from_service: Option<String>,

    /// The service that it would be with
    #[arg(long, value_name = "NAME", requires = "from_service")]
    to_service: Option<String>,

    /// Its contract [default: DEFAULT]
    #[arg(long, value_name = "NAME", requires = "from_service")]
    contract: Option<String>,
}

pub async fn diagnose(Args { target, subject }: Args) -> Result<Exit> {
    target.host(Diagnosis { subject, is_of_node: !target.names_database() }).await
}

struct Diagnosis {
    subject: Subject,
    is_of_node: bool,
}

impl Work for Diagnosis {
    async fn run(self, connection: &mut impl Connection, signals: &mut StopSignals) -> Result<Exit> {
        let findings = tokio::select! {
            findings = self.findings(connection) => findings?,
            signal = signals.received() => return Ok(signal),
        };
        print(&findings, &mut io::stdout().lock())?;
        let has_error = findings.iter().any(|finding| finding[0].as_str() == Some("ERROR"));
        Ok(if has_error { Exit::Failed } else { Exit::Success })
    }
}

impl Diagnosis {
    async fn findings(&self, connection: &mut impl Connection) -> Result<Vec<Vec<Value>>> {
        let Subject { conversation, from_service, to_service, contract } = &self.subject;
        if !self.is_of_node {
            let arguments = [conversation, from_service, to_service, contract];
            let arguments = arguments.map(|given| given.as_deref().map_or("NULL".to_owned(), literal)).join(", ");
            return connection.rows(&format!("EXEC duologue.diagnose {arguments}")).await;
        }
        let mut findings = Vec::new();
        for row in connection
            .rows("SELECT name, IIF(HAS_DBACCESS(name) = 1, QUOTENAME(name), NULL) FROM sys.databases")
            .await?
        {
            let Some(database) = row[1].as_str() else {
                let problem = "The login may not enter this database, so nothing in it has been looked at. \
                               Give it a user there, or choose another with --database.";
                findings.push(vec!["ERROR".into(), "local".into(), row[0].clone(), problem.into(), Value::Null]);
                continue;
            };
            let batch = format!("EXEC {database}.duologue.diagnose");
            for finding in connection.rows(&batch).await? {
                findings.extend((!findings.contains(&finding)).then_some(finding));
            }
        }
        Ok(findings)
    }
}

fn print(findings: &[Vec<Value>], out: &mut impl Write) -> io::Result<()> {
    for finding in findings {
        let cell = |place: usize| finding[place].as_str().map(one_line);
        let [level, node, database, problem] = [0, 1, 2, 3].map(|place| cell(place).unwrap_or_default());
        writeln!(out, "{level} on {node}, in {database}\n  {problem}")?;
        cell(4).map(|fix| writeln!(out, "  Fix: {fix}")).transpose()?;
    }
    if findings.is_empty() {
        writeln!(out, "Nothing is wrong.")?;
    }
    Ok(())
}

/// What the command prints for a whole node.
pub async fn report(connection: &mut impl Connection) -> Result<String> {
    let (findings, mut text) =
        (Diagnosis { subject: Subject::default(), is_of_node: true }.findings(connection).await?, Vec::new());
    print(&findings, &mut text)?;
    Ok(String::from_utf8(text)?)
}
