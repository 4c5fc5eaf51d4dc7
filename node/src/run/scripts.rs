//! From the files on the command line to batches.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use duologue_tsql::script::{Encoding, Included, Splitter, Step, decode, load_from_disk};

use crate::print::Style;

#[derive(clap::Args)]
pub struct ScriptOptions {
    /// Give $(NAME) a value; may be repeated
    #[arg(long = "variable", short, value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, String)>,

    /// The encoding of script files that have no byte order mark, such as windows-1252 or utf-16le [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,

    #[command(flatten)]
    pub style: Style,
}

impl ScriptOptions {
    pub fn splitter(&self) -> Splitter<impl FnMut(&str, &Path) -> io::Result<Included> + use<>> {
        let mut splitter = Splitter::new(load_from_disk);
        splitter.set_encoding(self.encoding);
        for (name, value) in &self.variables {
            splitter.set_variable(name, value);
        }
        splitter
    }
}

/// Every file is read and split before any runs, so that a wrong name cannot leave the work half done.
pub fn load(files: &[PathBuf], options: &ScriptOptions, orders: &'static [&'static str]) -> Result<Vec<Step>> {
    let mut splitter = options.splitter();
    let mut steps = Vec::new();
    for file in files {
        let (name, bytes) =
            if file == Path::new("-") { (Path::new("<stdin>"), read_stdin()) } else { (&**file, fs::read(file)) };
        let unreadable = || format!("cannot read {}", name.display());
        let text = decode(&bytes.with_context(unreadable)?, options.encoding).with_context(unreadable)?;
        steps.extend(splitter.steps(name, &text, orders)?);
    }
    Ok(steps)
}

fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn parse_encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .context("it should be a name of the WHATWG Encoding Standard, such as windows-1251, shift_jis or utf-16le")
}

fn parse_variable(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.to_owned())),
        _ => bail!("it should read NAME=VALUE"),
    }
}
