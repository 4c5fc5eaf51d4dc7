//! FOR JSON PATH: rows as objects, nested by the dots in their columns' names.

use duologue_values::text::excerpt;
use duologue_values::{ErrorKind, Result, SqlType, Value, convert};

use super::writer::{write_string, write_value};

const MAX_NAME_PARTS: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub root: Option<&'a str>,
    pub include_null_values: bool,
    pub without_array_wrapper: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct RowColumn<'a> {
    pub name: &'a str,
    pub ty: SqlType,
    /// Whether its text is JSON already, and so is not quoted.
    pub is_json: bool,
}

/// Where each column goes, worked out once for a query.
#[derive(Debug)]
pub struct Layout {
    members: Vec<Member>,
    include_null_values: bool,
    opening: String,
    closing: &'static str,
}

#[derive(Debug)]
struct Member {
    name: String,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Column { place: usize, ty: SqlType, is_json: bool },
    Object(Vec<Member>),
}

impl Layout {
    pub fn new(options: Options<'_>, columns: &[RowColumn<'_>]) -> Result<Self> {
        let (opening, closing) = match (options.root, options.without_array_wrapper) {
            (None, false) => ("[".to_owned(), "]"),
            (None, true) => (String::new(), ""),
            (Some(root), false) => {
                let mut opening = "{".to_owned();
                write_string(&mut opening, root)?;
                (opening + ":[", "]}")
            }
            (Some(_), true) => {
                let message = "FOR JSON takes ROOT or WITHOUT_ARRAY_WRAPPER, but not both.";
                return Err(ErrorKind::ForJsonRootWithoutArray.with(message));
            }
        };
        let mut members = Vec::new();
        for (place, column) in columns.iter().enumerate() {
            check_name(column.name, place)?;
            let content = Content::Column { place, ty: column.ty, is_json: column.is_json };
            if !add(&mut members, column.name, content) {
                return Err(ErrorKind::ForJsonConflict.with(format!(
                    "The column {} would repeat a key. Rename it, or put the columns of one object side by side.",
                    excerpt(column.name)
                )));
            }
        }
        Ok(Self { members, include_null_values: options.include_null_values, opening, closing })
    }

    /// Adds a row to `json`, which starts empty.
    pub fn write_row(&self, json: &mut String, row: &[Value]) -> Result<()> {
        *json += if json.is_empty() { &self.opening } else { "," };
        self.write_object(json, &self.members, row).map(drop)
    }

    /// NULL if there was no row.
    pub fn finish(&self, json: String) -> Result<Value> {
        if json.is_empty() {
            return Ok(Value::Null);
        }
        convert((json + self.closing).into(), SqlType::VARCHAR_MAX, SqlType::NVARCHAR_MAX)
    }

    /// Tells whether the object has any member.
    fn write_object(&self, json: &mut String, members: &[Member], row: &[Value]) -> Result<bool> {
        json.push('{');
        let start = json.len();
        for Member { name, content } in members {
            let before = json.len();
            json.extend((before > start).then_some(','));
            write_string(json, name)?;
            json.push(':');
            let is_kept = match *content {
                Content::Object(ref members) => self.write_object(json, members, row)?,
                Content::Column { place, ty, is_json } => {
                    write_value(json, &row[place], ty, is_json)?;
                    self.include_null_values || !row[place].is_null()
                }
            };
            if !is_kept {
                json.truncate(before);
            }
        }
        let has_members = json.len() > start;
        json.push('}');
        Ok(has_members)
    }
}

fn check_name(name: &str, place: usize) -> Result<()> {
    if name.is_empty() {
        return Err(ErrorKind::ForJsonUnnamedColumn.with(format!("FOR JSON needs a name for column {}.", place + 1)));
    }
    if name.split('.').any(str::is_empty) || name.split('.').count() > MAX_NAME_PARTS {
        return Err(ErrorKind::ForJsonBadName.with(format!("FOR JSON cannot split {} at its dots.", excerpt(name))));
    }
    Ok(())
}

/// False if the name is taken. Only the latest object is still open to new members.
fn add(members: &mut Vec<Member>, path: &str, column: Content) -> bool {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    if let (Some(Member { name: latest, content: Content::Object(inner) }), Some(rest)) = (members.last_mut(), rest)
        && latest == name
    {
        return add(inner, rest, column);
    }
    if members.iter().any(|member| member.name == name) {
        return false;
    }
    let outwards = rest.into_iter().flat_map(|rest| rest.rsplit('.'));
    let content = outwards.fold(column, |content, name| Content::Object(vec![Member { name: name.into(), content }]));
    members.push(Member { name: name.into(), content });
    true
}
