//! Each flag of `serve` can also be an environment variable, or a key of a TOML file.
//!
//! The file's values become the flags' defaults. So clap gives the usual precedence, and checks all three alike.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, Args as _, Command, FromArgMatches};
use toml::{Table, Value};

use super::Args;

/// They are about one start, and would do harm if they stayed.
const ONLY_FLAGS: [&str; 2] = ["reset-password", "stop-with-stdin"];

pub fn with_variables(serve: Command) -> Command {
    serve.mut_args(|flag| match flag.get_long().filter(|name| !ONLY_FLAGS.contains(name)) {
        Some(name) => {
            let variable = format!("DUOLOGUE_{}", name.to_ascii_uppercase().replace('-', "_"));
            flag.env(variable)
        }
        None => flag,
    })
}

/// The flags' names, with their values.
pub struct File(Vec<(String, OsString)>);

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let file = Self::parse(&fs::read_to_string(path)?, path.parent().unwrap_or(path))?;
            file.alone().map(|_| file)
        };
        read().with_context(|| format!("cannot use the configuration {}", path.display()))
    }

    /// Relative paths are taken from `folder`.
    fn parse(text: &str, folder: &Path) -> Result<Self> {
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow!("line {line}: {}", error.message())
        })?;
        let serve = bare_command();
        let settings = table.into_iter().map(|(key, value)| {
            let is_path =
                matches!(flag_for(&serve, &key)?.get_value_names(), Some([kind]) if kind == "DIR" || kind == "FILE");
            let value = match value {
                Value::String(path) if is_path && !path.is_empty() => folder.join(path).into(),
                Value::String(text) => text.into(),
                Value::Array(seats) if key == "members" && seats.iter().all(Value::is_str) => {
                    seats.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",").into()
                }
                Value::Integer(number) if !is_path => number.to_string().into(),
                Value::Boolean(is_on) if !is_path => is_on.to_string().into(),
                other => bail!("`{key}` cannot be of the type {}", other.type_str()),
            };
            Ok((key, value))
        });
        settings.collect::<Result<_>>().map(Self)
    }

    /// The settings with no flag or variable.
    pub fn alone(&self) -> Result<Args> {
        let flags = self.0.iter().map(|(key, value)| [OsStr::new(&format!("--{key}")), value].join(OsStr::new("=")));
        let matches = bare_command().try_get_matches_from(flags).map_err(|error| {
            let text = error.to_string();
            let reason = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            anyhow!("{}", reason.split_whitespace().collect::<Vec<_>>().join(" "))
        })?;
        Ok(Args::from_arg_matches(&matches)?)
    }

    pub fn as_defaults_of(&self, serve: Command) -> Command {
        serve.mut_args(|flag| match self.0.iter().find(|(key, _)| flag.get_long() == Some(key)) {
            Some((_, value)) => flag.default_value(value.clone()),
            None => flag,
        })
    }
}

fn bare_command() -> Command {
    Args::augment_args(Command::new("serve").no_binary_name(true))
}

fn flag_for<'a>(serve: &'a Command, key: &str) -> Result<&'a Arg> {
    if ONLY_FLAGS.contains(&key) || key == "config" {
        bail!("`{key}` can only be given as a flag");
    }
    if let Some(flag) = serve.get_arguments().find(|flag| flag.get_long() == Some(key)) {
        return Ok(flag);
    }
    let keys =
        serve.get_arguments().filter_map(Arg::get_long).filter(|name| !ONLY_FLAGS.contains(name) && *name != "config");
    let likeness = |name: &str| strsim::jaro_winkler(key, name);
    let nearest = keys.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default();
    bail!("there is no key `{key}`; the nearest is `{nearest}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(text: &str) -> Result<Args> {
        File::parse(text, Path::new("/etc/duologue"))?.alone()
    }

    #[test]
    fn relative_paths_start_at_the_file() {
        let args = args("data = '/srv/data'\ncerts = 'certs'\narbiters = 4").unwrap();
        assert_eq!(args.data.unwrap(), Path::new("/srv/data"));
        assert_eq!(args.certs.unwrap(), Path::new("/etc/duologue/certs"));
        assert_eq!(args.arbiters.get(), 4);
    }

    #[test]
    fn each_fault_is_named_in_one_line() {
        for (text, words) in [
            ("log_level = 'warn'", "the nearest is `log-level`"),
            ("[serve]\nsql = ':1'", "there is no key `serve`"),
            ("reset-password = true", "only be given as a flag"),
            ("data = 7", "`data` cannot be of the type integer"),
            ("arbiters = 0", "invalid value '0' for '--arbiters"),
            ("log-format = 'xml'", "possible values: text, json"),
            ("\ndata = ", "line 2"),
        ] {
            let error = args(text).err().unwrap().to_string();
            assert!(error.contains(words) && !error.contains('\n'), "{text}: {error}");
        }
    }
}
