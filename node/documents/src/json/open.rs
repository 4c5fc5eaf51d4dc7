//! OPENJSON: the entries of an array or object as rows, read one at a time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use duologue_governor::check;
use duologue_values::{ErrorKind, Result, SqlType, Text, Value, convert, sized};

use super::path::Path;
use super::reader::{Container, Fragment, Key, ReaderPosition};
use super::{Kind, Reader};

pub const KEY_TYPE: SqlType = SqlType::nvarchar(4000);

/// A column of `WITH (...)`.
#[derive(Debug)]
pub struct OpenColumn {
    path: Path,
    ty: SqlType,
    as_json: bool,
}

impl OpenColumn {
    pub fn new(path: Path, ty: SqlType, as_json: bool) -> Result<Self> {
        if as_json && ty != SqlType::NVARCHAR_MAX {
            return Err(ErrorKind::AsJsonNeedsMaxText.with(format!("AS JSON needs an nvarchar(max), not a {ty}.")));
        }
        Ok(Self { path, ty, as_json })
    }

    fn read(&self, entry: Fragment<'_>) -> Result<Value> {
        let start = Reader::new(entry.written);
        let found = if self.as_json { self.path.container(start) } else { self.path.scalar(start) };
        let Some(text) = found?.map(Fragment::text) else { return Ok(Value::Null) };
        if !self.ty.is_binary() {
            return convert(text.as_ref().into(), SqlType::NVARCHAR_MAX, self.ty);
        }
        let bytes = STANDARD.decode(text.as_bytes()).map_err(|_| {
            ErrorKind::JsonNotBase64.with(format!("OPENJSON needs Base64 for a column of type {}.", self.ty))
        })?;
        if self.ty.limit().is_some_and(|limit| bytes.len() > limit) {
            return Err(ErrorKind::JsonBinaryTooLong.with(format!("The decoded Base64 is too long for {}.", self.ty)));
        }
        convert(bytes.into(), SqlType::VARBINARY_MAX, self.ty)
    }
}

/// One run of OPENJSON. Without columns, a row is an entry's key, value and type.
#[derive(Debug)]
pub struct OpenRows<'c> {
    document: Text,
    columns: &'c [OpenColumn],
    place: ReaderPosition,
    is_whole_document: bool,
    remaining: Remaining,
}

#[derive(Debug)]
enum Remaining {
    Entries(Container),
    /// With columns, an object is a single row.
    Object,
    Nothing,
}

impl<'c> OpenRows<'c> {
    pub fn new(document: Text, path: &Path, columns: &'c [OpenColumn]) -> Result<Self> {
        let (mut place, mut remaining) = (ReaderPosition::default(), Remaining::Nothing);
        if let Some(mut reader) = path.seek(Reader::at_container(&document)?)? {
            remaining = match reader.kind()? {
                Kind::Object if !columns.is_empty() => Remaining::Object,
                Kind::Object | Kind::Array => Remaining::Entries(reader.enter()?),
                _ => path.miss(ErrorKind::JsonCannotBeOpened, "a scalar")?.unwrap_or(Remaining::Nothing),
            };
            place = reader.place();
        }
        Ok(Self { document, columns, place, is_whole_document: path.steps.is_empty(), remaining })
    }

    pub fn next_row(&mut self) -> Result<Option<Vec<Value>>> {
        let mut reader = Reader::resume(&self.document, self.place);
        let key = match &mut self.remaining {
            Remaining::Entries(container) => reader.next_key(container)?,
            Remaining::Object => {
                self.remaining = Remaining::Nothing;
                Some(Key::Index(0))
            }
            Remaining::Nothing => None,
        };
        let Some(key) = key else {
            return if self.is_whole_document { reader.end().map(|()| None) } else { Ok(None) };
        };
        let entry = reader.value()?;
        self.place = reader.place();
        let read = |column: &OpenColumn| {
            check()?;
            column.read(entry)
        };
        sized(entry.written.len(), 1, || match self.columns {
            [] => described(key, entry).map(Some),
            columns => columns.iter().map(read).collect::<Result<_>>().map(Some),
        })
    }
}

fn described(key: Key<'_>, entry: Fragment<'_>) -> Result<Vec<Value>> {
    let key = match key {
        Key::Name(name) => convert(name.as_ref().into(), SqlType::NVARCHAR_MAX, KEY_TYPE)?,
        Key::Index(index) => index.to_string().into(),
    };
    let value = if entry.kind == Kind::Null { Value::Null } else { entry.text().as_ref().into() };
    Ok(vec![key, value, (entry.kind as u8).into()])
}
