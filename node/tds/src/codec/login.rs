//! PRELOGIN and LOGIN7.

use bytes::BufMut;

use super::reader::{Reader, utf16};
use super::{DecodeError, Result, Writer};

/// The server version that is announced. Drivers choose their features by it.
pub(super) const SERVER_VERSION: [u8; 4] = [16, 0, 0x03, 0xE8];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TdsVersion(pub u32);

impl TdsVersion {
    pub const V7_2: Self = Self(0x7209_0002);
    pub const V7_4: Self = Self(0x7400_0004);
    /// TDS 7.4 inside TLS from the first byte. Its number sorts before all others.
    pub const V8: Self = Self(0x0800_0000);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Encryption {
    /// For the login only, if the other side can.
    Off = 0,
    On = 1,
    NotSupported = 2,
    Required = 3,
}

impl Encryption {
    pub fn is_demanded(self) -> bool {
        matches!(self, Self::On | Self::Required)
    }
}

/// Both sides send one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prelogin {
    pub encryption: Encryption,
    pub uses_mars: bool,
}

mod option {
    pub const VERSION: u8 = 0;
    pub const ENCRYPTION: u8 = 1;
    pub const INSTANCE: u8 = 2;
    pub const THREAD_ID: u8 = 3;
    pub const MARS: u8 = 4;
    pub const TERMINATOR: u8 = 0xFF;
}

impl Prelogin {
    pub fn decode(body: &[u8]) -> Result<Self> {
        let mut table = Reader::new(body);
        let (mut encryption, mut uses_mars) = (Encryption::NotSupported, false);
        loop {
            let option = table.u8()?;
            if option == option::TERMINATOR {
                return Ok(Self { encryption, uses_mars });
            }
            let (offset, len) = (u16::from_be_bytes(table.array()?), u16::from_be_bytes(table.array()?));
            let data = part(body, offset, len.into())?;
            uses_mars |= option == option::MARS && data == [1];
            if option == option::ENCRYPTION {
                // The upper bits concern client certificates.
                encryption = match Reader::new(data).u8()? & 0x0F {
                    0 => Encryption::Off,
                    1 => Encryption::On,
                    2 => Encryption::NotSupported,
                    _ => Encryption::Required,
                };
            }
        }
    }

    pub fn encode(self, out: &mut Writer) {
        let [major, minor, build_high, build_low] = SERVER_VERSION;
        let options: [(u8, &[u8]); 5] = [
            (option::VERSION, &[major, minor, build_high, build_low, 0, 0]),
            (option::ENCRYPTION, &[self.encryption as u8]),
            (option::INSTANCE, &[0]),
            (option::THREAD_ID, &[]),
            (option::MARS, &[self.uses_mars.into()]),
        ];
        let mut offset = 5 * options.len() + 1;
        for (option, data) in options {
            out.tail.put_u8(option);
            out.tail.put_u16(offset as u16);
            out.tail.put_u16(data.len() as u16);
            offset += data.len();
        }
        out.tail.put_u8(option::TERMINATOR);
        options.iter().for_each(|(_, data)| out.raw(data));
    }
}

/// The fields of LOGIN7 that matter here. Feature extensions are not acknowledged, which declines them.
// Not `Debug`, so that the password cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Login {
    pub version: TdsVersion,
    pub packet_size: u32,
    pub user: String,
    pub password: String,
    /// Empty for the login's default.
    pub database: String,
    /// Empty for the login's default.
    pub language: String,
    pub host: String,
    pub application: String,
    /// The driver.
    pub interface: String,
    pub process_id: u32,
    pub integrated_security: bool,
    pub changes_password: bool,
}

/// Offsets in the fixed part of LOGIN7. A string's place holds its own offset and its length in units.
mod place {
    pub const VERSION: usize = 4;
    pub const PACKET_SIZE: usize = 8;
    pub const PROCESS_ID: usize = 16;
    pub const FLAGS_1: usize = 24;
    pub const FLAGS_2: usize = 25;
    pub const FLAGS_3: usize = 27;
    pub const HOST: usize = 36;
    pub const USER: usize = 40;
    pub const PASSWORD: usize = 44;
    pub const APPLICATION: usize = 48;
    pub const INTERFACE: usize = 60;
    pub const LANGUAGE: usize = 64;
    pub const DATABASE: usize = 68;
    pub const END: usize = 94;
}

/// fUseDB, fDatabase and fSetLang: report changes of database and language, and fail if the database cannot be opened.
const USUAL_FLAGS_1: u8 = 0xE0;
const INTEGRATED_SECURITY: u8 = 0x80;
const CHANGE_PASSWORD: u8 = 0x01;
const PASSWORD_MASK: u8 = 0xA5;

impl Login {
    /// The longest name or password that LOGIN7 carries, in UTF-16 units.
    pub const MAX_FIELD_UNITS: usize = 128;

    pub fn decode(body: &[u8]) -> Result<Self> {
        let at = |place: usize| Reader::new(body.get(place..).unwrap_or_default());
        let field = |place| {
            let mut entry = at(place);
            let (offset, units) = (entry.u16()?, usize::from(entry.u16()?));
            if units > Self::MAX_FIELD_UNITS {
                return Err(DecodeError::Malformed("a name or password of more than 128 characters"));
            }
            part(body, offset, 2 * units)
        };
        let password: Vec<u8> =
            field(place::PASSWORD)?.iter().map(|byte| (byte ^ PASSWORD_MASK).rotate_left(4)).collect();
        Ok(Self {
            version: TdsVersion(at(place::VERSION).u32()?),
            packet_size: at(place::PACKET_SIZE).u32()?,
            user: utf16(field(place::USER)?),
            password: utf16(&password),
            database: utf16(field(place::DATABASE)?),
            language: utf16(field(place::LANGUAGE)?),
            host: utf16(field(place::HOST)?),
            application: utf16(field(place::APPLICATION)?),
            interface: utf16(field(place::INTERFACE)?),
            process_id: at(place::PROCESS_ID).u32()?,
            integrated_security: at(place::FLAGS_2).u8()? & INTEGRATED_SECURITY != 0,
            changes_password: at(place::FLAGS_3).u8()? & CHANGE_PASSWORD != 0,
        })
    }

    pub fn encode(&self) -> Writer {
        let mut out = Writer::default();
        out.raw(&[0; place::END]);
        (&mut out.tail[place::VERSION..]).put_u32_le(self.version.0);
        (&mut out.tail[place::PACKET_SIZE..]).put_u32_le(self.packet_size);
        (&mut out.tail[place::PROCESS_ID..]).put_u32_le(self.process_id);
        out.tail[place::FLAGS_1] = USUAL_FLAGS_1;
        out.tail[place::FLAGS_2] = if self.integrated_security { INTEGRATED_SECURITY } else { 0 };
        out.tail[place::FLAGS_3] = if self.changes_password { CHANGE_PASSWORD } else { 0 };
        for (place, text) in [
            (place::HOST, &self.host),
            (place::USER, &self.user),
            (place::PASSWORD, &self.password),
            (place::APPLICATION, &self.application),
            (place::INTERFACE, &self.interface),
            (place::LANGUAGE, &self.language),
            (place::DATABASE, &self.database),
        ] {
            let offset = out.tail.len();
            let units = out.utf16(text, Self::MAX_FIELD_UNITS);
            if place == place::PASSWORD {
                out.tail[offset..].iter_mut().for_each(|byte| *byte = byte.rotate_left(4) ^ PASSWORD_MASK);
            }
            let mut entry = &mut out.tail[place..];
            entry.put_u16_le(offset as u16);
            entry.put_u16_le(units as u16);
        }
        let len = out.tail.len() as u32;
        (&mut out.tail[..]).put_u32_le(len);
        out
    }
}

/// The offset of an empty part means nothing.
fn part(body: &[u8], offset: u16, len: usize) -> Result<&[u8]> {
    let offset = if len == 0 { 0 } else { usize::from(offset) };
    body.get(offset..offset + len).ok_or(DecodeError::Malformed("the offset of a field"))
}
