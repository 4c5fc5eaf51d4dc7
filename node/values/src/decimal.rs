//! Exact numbers of up to 38 digits.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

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

    pub fn from_int(number: i64) -> Self {
        Self { mantissa: number.into(), scale: 0 }
    }

    pub fn from_money(ten_thousandths: i64) -> Self {
        Self { mantissa: ten_thousandths.into(), scale: 4 }
    }

    /// Rounds half away from zero.
    pub fn from_float(number: f64, scale: u8) -> Option<Self> {
        Self::rounded(&BigDecimal::try_from(number).ok()?, scale)
    }

    /// Reads `digits[.digits]` and rounds it to `scale`. The caller has checked that both parts are digits.
    pub fn from_digits(negative: bool, whole: &str, fraction: &str, scale: u8) -> Option<Self> {
        let kept = fraction.bytes().chain(std::iter::repeat(b'0')).take(scale.into());
        let mut digits = whole.bytes().chain(kept);
        let magnitude = digits.try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let round_up = fraction.as_bytes().get(usize::from(scale)).is_some_and(|&digit| digit >= b'5');
        let magnitude = magnitude.checked_add(round_up.into())?;
        Self::new(if negative { -magnitude } else { magnitude }, scale)
    }

    pub fn to_float(self) -> f64 {
        // Both operands are exact up to here, so the quotient is correctly rounded.
        if self.mantissa().unsigned_abs() < 1 << 53 && self.scale <= 22 {
            return self.mantissa as f64 / power_of_ten(self.scale) as f64;
        }
        self.to_string().parse().unwrap_or_default()
    }

    pub fn fits(self, precision: u8) -> bool {
        self.mantissa().abs() < power_of_ten(precision)
    }

    pub fn truncated(self) -> i128 {
        self.mantissa / power_of_ten(self.scale)
    }

    /// The greatest integer that is not above the number, and what is left over, in units of 10^-38.
    pub fn floor_and_fraction(self) -> (i128, i128) {
        if self.scale == 0 {
            return (self.mantissa, 0);
        }
        let unit = power_of_ten(self.scale);
        (self.mantissa.div_euclid(unit), self.mantissa.rem_euclid(unit) * power_of_ten(Self::MAX_DIGITS - self.scale))
    }

    pub fn compare(self, other: Self) -> Ordering {
        self.floor_and_fraction().cmp(&other.floor_and_fraction())
    }

    pub fn negated(self) -> Self {
        Self { mantissa: -self.mantissa, scale: self.scale }
    }

    /// Rounds half away from zero.
    pub fn rescaled(self, scale: u8) -> Option<Self> {
        Self::from_scaled(self.mantissa, self.scale, scale)
    }

    pub fn add(self, other: Self, scale: u8) -> Option<Self> {
        let common = self.scale.max(other.scale);
        let narrow = || self.widened(common)?.checked_add(other.widened(common)?);
        match narrow() {
            Some(sum) => Self::from_scaled(sum, common, scale),
            None => Self::rounded(&(self.big() + other.big()), scale),
        }
    }

    pub fn multiply(self, other: Self, scale: u8) -> Option<Self> {
        match self.mantissa.checked_mul(other.mantissa) {
            Some(product) => Self::from_scaled(product, self.scale + other.scale, scale),
            None => Self::rounded(&(self.big() * other.big()), scale),
        }
    }

    /// Cuts the quotient short instead of rounding it. `None` also for a divisor of zero.
    pub fn divide(self, divisor: Self, scale: u8) -> Option<Self> {
        let shifted = |number: Self, digits: u8| BigInt::from(number.mantissa) * BigInt::from(10).pow(digits.into());
        let quotient = match self.widened(scale + divisor.scale) {
            Some(dividend) => dividend.checked_div(divisor.mantissa)?,
            None => shifted(self, scale + divisor.scale).checked_div(&shifted(divisor, self.scale))?.to_i128()?,
        };
        Self::new(quotient, scale)
    }

    /// `None` also for a divisor of zero.
    pub fn remainder(self, divisor: Self, scale: u8) -> Option<Self> {
        let common = self.scale.max(divisor.scale);
        match (self.widened(common), divisor.widened(common)) {
            (_, Some(0)) => None,
            (Some(dividend), Some(divisor)) => Self::from_scaled(dividend.checked_rem(divisor)?, common, scale),
            _ => Self::rounded(&(self.big() % divisor.big()), scale),
        }
    }

    /// The mantissa at a scale that is no smaller, if an i128 holds it.
    fn widened(self, scale: u8) -> Option<i128> {
        self.mantissa.checked_mul(10i128.checked_pow(scale.checked_sub(self.scale)?.into())?)
    }

    fn from_scaled(mantissa: i128, from: u8, to: u8) -> Option<Self> {
        let factor = 10i128.checked_pow(from.abs_diff(to).into());
        let mantissa = match factor {
            _ if to >= from => mantissa.checked_mul(factor?)?,
            Some(unit) => divide_rounding(mantissa, unit),
            None => 0,
        };
        Self::new(mantissa, to)
    }

    fn big(self) -> BigDecimal {
        BigDecimal::new(self.mantissa().into(), self.scale.into())
    }

    fn rounded(number: &BigDecimal, scale: u8) -> Option<Self> {
        let (mantissa, _) = number.with_scale_round(scale.into(), RoundingMode::HalfUp).into_bigint_and_exponent();
        Self::new(mantissa.to_i128()?, scale)
    }
}

/// Exponents past 38 count as 38.
pub fn power_of_ten(exponent: u8) -> i128 {
    10i128.pow(exponent.min(Decimal::MAX_DIGITS).into())
}

/// Divides by a positive number, rounding half away from zero.
pub fn divide_rounding(dividend: i128, divisor: i128) -> i128 {
    let rest = (dividend % divisor).abs();
    dividend / divisor + if rest >= divisor - rest { dividend.signum() } else { 0 }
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
