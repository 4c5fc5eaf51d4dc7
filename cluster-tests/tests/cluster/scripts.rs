//! Script files as people save them, through `duologue run`.

use std::fs;

use anyhow::Result;
use duologue_cluster_tests::{Cluster, PASSWORD, PASSWORD_VARIABLE, Process, duologue};

const MAIN: &str = "\
:setvar town \"Köln €\"
:on error exit
SELECT N'$(town)' AS town, $(n) AS n /*
GO
*/
  go 2 -- twice
:r parts\\more.sql
Go
SELECT 'not reached'";

const INCLUDED: &str = "-- Größe\nSELECT N'é' AS letter\nSELECT * FROM Straße\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[tokio::test]
async fn every_way_to_save_a_script_gives_the_same_results_and_errors() -> Result<()> {
    let ways: [fn(&str) -> Vec<u8>; 8] = [
        |text| text.into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        // Windows-1252
        |text| text.chars().map(|c| if c == '€' { 0x80 } else { c as u8 }).collect(),
    ];
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("parts"))?;
    for save in ways {
        fs::write(folder.path().join("main.sql"), save(MAIN))?;
        fs::write(folder.path().join("parts/more.sql"), save(INCLUDED))?;
        let mut command = duologue();
        command.args(["run", "main.sql", "-v", "n=7", "--format=csv"]).current_dir(&folder);
        let finished = Process::run(&mut command, "").await?;
        assert_eq!(finished.stdout, "town,n\nKöln €,7\n\ntown,n\nKöln €,7\n\nletter\né\n", "{finished:?}");
        assert!(finished.stderr.contains("--> parts/more.sql:3\n  |\n3 | SELECT * FROM Straße\n"), "{finished:?}");
        assert_eq!(finished.code, Some(1));
    }
    Ok(())
}

#[tokio::test]
async fn an_error_from_other_text_marks_no_line_of_the_batch() -> Result<()> {
    let script = "\
CREATE PROCEDURE Divide AS
SELECT 1 / 0
GO
CREATE PROCEDURE Indirect AS EXEC ('SELECT 1 / 0')
GO
PRINT 'innocent'
EXEC Divide
EXEC Indirect
EXEC sp_executesql N'PRINT 1
    SELECT FROM'
EXEC Missing
BEGIN TRY EXEC ('SELECT 1 / 0') END TRY BEGIN CATCH THROW END CATCH";
    let expected = [
        "line 2 of Divide, from the batch at <stdin>:6",
        "line 1 of dynamic SQL, from the batch at <stdin>:6",
        "line 2 of dynamic SQL, from the batch at <stdin>:6",
        "<stdin>:11",
        "line 1 of dynamic SQL, from the batch at <stdin>:6",
    ];
    let cluster = Cluster::start(["a"]).await?;
    for flags in [vec![], vec![format!("--server={}", cluster.nodes[0].ports.sql)]] {
        let finished =
            Process::run(duologue().args(["run", "-"]).args(flags).env(PASSWORD_VARIABLE, PASSWORD), script).await?;
        let places = finished.stderr.lines().filter_map(|line| line.trim().strip_prefix("--> "));
        assert_eq!(places.collect::<Vec<_>>(), expected, "{finished:?}");
    }
    Ok(())
}
