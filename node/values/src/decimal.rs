//! Exact numbers of up to 38 digits.

use std::fmt;

/// `mantissa / 10^scale`. A value of type `decimal(p,s)` always has the scale `s`.
// Packed so that the i128's alignment does not widen every `Value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(8))]
pub struct Decimal {
    mantissa: i128,
    scale: u8,
}

impl Decimal {
    pub const MAX_DIGITS: u8 = 38;

    /// `None` if the mantissa or the scale has more than 38 digits.
    pub fn new(mantissa: i128, scale: u8) -> Option<Self> {
        let fits = scale <= Self::MAX_DIGITS && mantissa.unsigned_abs() < 10u128.pow(Self::MAX_DIGITS.into());
        fits.then_some(Self { mantissa, scale })
    }

    pub fn mantissa(self) -> i128 {
        self.mantissa
    }

    pub fn scale(self) -> u8 {
        self.scale
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.mantissa() < 0 { "-" } else { "" };
        let (magnitude, unit) = (self.mantissa().unsigned_abs(), 10u128.pow(self.scale.into()));
        write!(f, "{sign}{}", magnitude / unit)?;
        if self.scale > 0 {
            write!(f, ".{:0width$}", magnitude % unit, width = self.scale.into())?;
        }
        Ok(())
    }
}
